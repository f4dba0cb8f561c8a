"""The ways in which a GPU's round can learn that a call is done."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Handshake:
    early: bool = False
    """The done flag rises as the gate opens, and the GPU stays with the player until it idles."""
    bare: bool = False
    """For a call that launches nothing. The referee keeps the GPU, so no work can hide in a context switch."""
    closes_after_us: float = 0.0
    """For a call of about this length that ends with a sync: the done flag is queued behind it while it is blocked."""

    @property
    def wakes_host(self) -> bool:
        """If not, right outputs prove that the call had queued all its work before the gate opened."""
        return not (self.early or self.closes_after_us)


LATE, EARLY, BARE = Handshake(), Handshake(early=True), Handshake(early=True, bare=True)
