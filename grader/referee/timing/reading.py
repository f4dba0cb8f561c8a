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
    launching_us: float = 0.0
    """How much longer the player took to queue the round than the referee did."""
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


@dataclass(frozen=True)
class Stamps:
    """A GPU's round, in nanoseconds. The referee resumes in its main context, to freeze the outputs."""

    start: int
    stop: int
    resumed: int

    @property
    def handover_us(self) -> float:
        return (self.resumed - self.stop) / 1e3

    def raw_us(self, least_handover_us: float) -> float:
        """A player that took a turn during the handover pays for it, and for the switch that it added.

        A done flag that is raised ahead can have the stop stamped before the start. Then all up to the freeze counts.
        """
        if self.stop < self.start:
            return (self.resumed - self.start) / 1e3
        excess = self.handover_us - least_handover_us
        return (self.stop - self.start) / 1e3 + (excess if excess > least_handover_us / 2 else 0.0)
