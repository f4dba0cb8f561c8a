"""What a rig measures of one round."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reading:
    raw_us: float
    """Stop minus start, with the cost of an empty round still in it."""
    intrusion_us: float = 0.0
    """How long someone else may have run while the referee revealed or froze."""
    blocked: bool = False
    """The call did not return while the gate was closed."""

    def undisturbed_us(self, empty_round_us: float) -> float:
        """The raw time, or infinity if another process ran during the referee's own steps.

        Taking the GPU from the referee costs a whole empty round, so half of one tells an intruder from noise.
        """
        return math.inf if self.intrusion_us > empty_round_us / 2 else self.raw_us
