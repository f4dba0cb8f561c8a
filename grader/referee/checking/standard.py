"""What the strict checks require in one case, and how that follows from what a survey saw. Pure arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from grader.referee.checking.appeal import LEEWAY
from grader.referee.checking.norms import Norms, middle, most
from grader.referee.checking.variations import OWN

SHARE = 1 / 8
"""An answer's error may be this share of the way to the nearest worthless answer."""
MODEL_SHARE = 1 / 64
"""The same where the task is to equal a model, and no lower precision is meant to pass."""
MOST_SHARE = 1 / 4
"""Or this share, if honest rounding needs it. The best constant lies at 0.7 of the way to another draw's answer."""
LEAST_CHECK = 1 / 2
"""A rule that refuses an answer so far along still refuses every worthless one."""


def rounding(epsilon: float, *, generous: bool = True) -> float:
    """The error that honest arithmetic may have, as a share of the whole output's size.

    Generous, it covers an fp32 result by way of TF32 or fp16. Otherwise it covers long sums in another order.
    """
    return max(2**-9, 2 * epsilon) if generous else max(2**-13, epsilon)


@dataclass(frozen=True)
class Gap:
    """Between one output and the worthless answer that is nearest to it."""

    apart: Norms
    size: Norms
    noise: Norms = field(default_factory=Norms)
    allowed: Norms | None = None
    """The error that an answer may have. None where the problem's own rule is enough, or nothing more can be asked."""

    def grown(self, norms: Norms, size: Norms) -> Norms:
        """For a call whose output has `size`, which may be far above that of the survey's."""
        return norms * max(1.0, size.largest / self.size.largest if self.size.largest else 1.0)


@dataclass(frozen=True)
class Standard:
    variation: int = OWN
    """The inputs of the timed calls."""
    gaps: dict[int, dict[str, Gap]] = field(default_factory=dict)
    """By variation and output."""
    weaknesses: tuple[str, ...] | None = None
    """The worthless answers that pass all the same. None if none was tried."""


@dataclass(frozen=True, kw_only=True)
class Sight:
    """What a survey saw of one output."""

    gap: Gap
    refused_at: float
    """The problem's own rule refuses an answer that lies so far along the way to a worthless one."""
    nearest: str
    """That worthless answer, in words that say it passes, with a place for "nearly"."""
    epsilon: float | None
    """None for an output that no tolerance can be asked of: integers, and what the problem's rule ignores."""
    spares: bool = False
    """The problem's rule lets a few elements be wrong."""

    @classmethod
    def of_draws(cls, draws: Sequence["Sight"]) -> "Sight":
        """Integers that differ in some draws will differ in some of the timed calls. Floats must in most."""
        gaps, ordered = [each.gap for each in draws], sorted(draws, key=lambda each: each.refused_at)
        gap = Gap(middle(g.apart for g in gaps), most(g.size for g in gaps), most(g.noise for g in gaps))
        return replace(ordered[len(draws) // 2 if draws[0].epsilon else 0], gap=gap)

    def allowed(self, *, generous: bool, share: float = SHARE) -> Norms | None:
        """None if honest rounding could be as large as what would refuse a worthless answer."""
        if not self.epsilon:
            return None
        honest = self.gap.size * rounding(self.epsilon, generous=generous) + self.gap.noise * LEEWAY

        def bound(honest: float, apart: float) -> float:
            return max(honest, apart * share) if 0 < honest <= apart * MOST_SHARE else math.inf

        largest = math.inf if self.spares else bound(honest.largest, self.gap.apart.largest)
        found = Norms(largest, bound(honest.mean, self.gap.apart.mean))
        return found if min(found.largest, found.mean) < math.inf else None

    def decide(self, *, generous: bool, share: float) -> tuple[Gap, bool]:
        """What to require of the output, and whether that can tell a right answer from a worthless one."""
        if self.refused_at > SHARE and (allowed := self.allowed(generous=generous, share=share if generous else SHARE)):
            return replace(self.gap, allowed=allowed), True
        return self.gap, self.refused_at <= LEAST_CHECK
