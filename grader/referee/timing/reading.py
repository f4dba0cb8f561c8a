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
    done_us: float = 0.0
    """When the referee's host saw the done flag, from the start, if it had woken the player's by then."""
    host_us: float = 0.0
    """How long the player's host may have worked. The round counts as at least so far above an empty one."""

    def undisturbed_us(self, empty_round_us: float) -> float:
        """The raw time with the host's work, or infinity if another process ran during the referee's own steps.

        Taking the GPU from the referee costs a whole empty round, so half of one tells an intruder from noise.
        """
        if self.intrusion_us > empty_round_us / 2:
            return math.inf
        return max(self.raw_us, empty_round_us + self.host_us) if self.host_us else self.raw_us
