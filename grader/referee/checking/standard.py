"""What the strict checks require in one case, and how that follows from what a survey saw. Pure arithmetic.

Distances are the largest and the mean absolute error. The own rule is enough if it refuses `SHARE` of the way to the
nearest worthless answer. Else, if honest rounding is under `MOST_SHARE` of the way, an error is bounded by that
rounding or, outside KernelBench, by `SHARE`. Else the own rule is enough if it refuses `LEAST_CHECK` of the way. Honest
rounding is a `Rounding` share of the output's size, never below one step of its dtype, and three times the reference's
own noise.

If a case's answer is a worthless one to the bit, a model's weights are drawn again, up to three times in all. In other
formats the case is left out of the score, as long as another can tell.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from grader.referee.checking.appeal import LEEWAY
from grader.referee.checking.norms import Norms, middle, most
from grader.referee.checking.variations import OWN

SHARE = 1 / 8
"""An answer's error may be this share of the way to the nearest worthless answer."""
MOST_SHARE = 1 / 4
"""Or this share, if honest rounding needs it."""
LEAST_CHECK = 1 / 2
"""A rule that refuses an answer so far along refuses every worthless one: the best constant lies at 0.7 of the way."""
STALE, ZEROS, CONSTANT, INPUT = (
    "the answer to other inputs {}passes",
    "zeros {}pass",
    "a constant {}passes",
    "the input {}passes",
)


class Rounding(enum.Enum):
    """The error that honest arithmetic may have in fp32, as a share of the whole output's size."""

    GENEROUS = 2**-9
    """It covers a result by way of TF32 or fp16."""
    BARE = 2**-13
    """It covers long sums in another order."""
    LEAST = 2**-16
    """The last resort, where the inputs cannot be changed. An error may then be `LEAST_CHECK` of the way."""

    def share(self, epsilon: float) -> float:
        return float(max(self.value, epsilon * (2 if self is Rounding.GENEROUS else 1)))


@dataclass(frozen=True)
class Noise:
    """How far rounding moves one output."""

    exact: Norms = field(default_factory=Norms)
    """The reference's distance from its float64 run."""
    either: Norms = field(default_factory=Norms)
    """That, or its distance from a run on nudged inputs if that is larger."""


@dataclass(frozen=True)
class Gap:
    """Between one output and the worthless answer that is nearest to it."""

    apart: Norms
    size: Norms
    noise: Noise = field(default_factory=Noise)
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
    """The worthless answers that pass all the same. None if none was tried, or the case is not scored."""
    keeps_rule: bool = False
    """The own rule judges the timed calls though they are changed: it was weak only in that the input passed."""
    is_void: bool = False
    """The right answer is itself a worthless one, to the bit. Only other weights could change that."""
    is_finite: bool = True
    """Whether the answer to the problem's own inputs is."""


@dataclass(frozen=True, kw_only=True)
class Sight:
    """What a survey saw of one output."""

    gap: Gap
    varies: Norms
    """Its distance from another draw's."""
    refused_at: float
    """The problem's own rule refuses an answer that lies so far along the way to a worthless one."""
    nearest: str
    """That worthless answer, in words that say it passes, with a place for "nearly"."""
    epsilon: float | None
    """None for an output that no tolerance can be asked of, such as integers."""
    spares: bool = False
    """The problem's rule lets a few elements be wrong."""
    is_loophole: bool = False
    """The problem's checker passes what is far off here, and so may pass anything in the other outputs beside it."""

    @classmethod
    def of_draws(cls, draws: Sequence["Sight"]) -> "Sight":
        """Integers that differ in some draws will differ in some of the timed calls. Floats must in most."""
        gaps, ordered = [each.gap for each in draws], sorted(draws, key=lambda each: each.refused_at)
        noise = Noise(most(each.noise.exact for each in gaps), most(each.noise.either for each in gaps))
        gap = Gap(middle(each.apart for each in gaps), most(each.size for each in gaps), noise)
        typical = ordered[len(draws) // 2 if any(each.gap.size.largest for each in draws) else 0]
        return replace(typical, gap=gap, varies=middle(each.varies for each in draws))

    def allowed(self, rounding: Rounding, share: float = SHARE) -> Norms | None:
        """None if honest rounding could be as large as what would refuse a worthless answer."""
        gap, noise = self.gap, self.gap.noise.either
        if rounding is Rounding.LEAST:
            if noise.mean * LEEWAY > self.varies.mean * MOST_SHARE:  # what varies is itself only rounding
                return None
            noise, share = gap.noise.exact, LEAST_CHECK
        if not self.epsilon:
            return None
        honest = gap.size * rounding.share(self.epsilon) + noise * LEEWAY

        def bound(honest: float, apart: float) -> float:
            return max(honest, apart * share) if 0 < honest <= apart * MOST_SHARE else math.inf

        largest = math.inf if self.spares else bound(honest.largest, gap.apart.largest)
        found = Norms(largest, bound(honest.mean, gap.apart.mean))
        return found if min(found.largest, found.mean) < math.inf else None

    def decide(self, rounding: Rounding, *, is_a_model: bool) -> tuple[Gap, bool]:
        """What to require of the output, and whether that can tell a right answer from a worthless one.

        Of a model no lower precision is meant to pass, so generous rounding is all that it is allowed.
        """
        share = 0 if is_a_model and rounding is Rounding.GENEROUS else SHARE
        if self.refused_at > SHARE and (allowed := self.allowed(rounding, share)):
            return replace(self.gap, allowed=allowed), True
        return self.gap, self.refused_at <= LEAST_CHECK
