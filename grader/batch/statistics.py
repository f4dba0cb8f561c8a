"""fast_p, pass@k and the mean speed-up, from one pass over a batch's samples. Each problem has the same weight."""

import bisect
import collections
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from grader.core.result import Verdict

REPORTED_P = (0.0, 0.5, 0.8, 1.0, 1.5, 2.0)
"""Those that KernelBench's analysis reports."""
THRESHOLDS = tuple(sorted({*REPORTED_P, *(2 ** (step / 32) for step in range(-7 * 32, 7 * 32 + 1))}))
"""For the plot too: from 1/128 to 128, 2% apart."""
LOW_OWN_SHARE = 0.1
_REPORTED_K = (*range(1, 11), 16, 20, 25, 32, 50, 64, 100, 128, 200, 256, 500, 512, 1000)


@dataclass(frozen=True)
class TalliedSample:
    """What became of one sample, after what holds for all the samples of its problem."""

    problem: str
    first: bool
    samples: int
    accepted: int
    weaknesses: str | None
    verdict: str | None
    """None for a missing sample, which counts as failed."""
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    own_share: float | None = None
    weak_isolation: bool = False
    passes_home: bool = False
    missing: int = 0
    """How many of its problem's samples are."""


@dataclass(frozen=True, kw_only=True)
class Figures:
    """These field names are keys of summary.json. A `fast_p` has only p = 0 if no time was to be compared."""

    samples: int
    missing: int
    """Samples of a KernelBench run that have no file. They are not among `samples` or `verdicts`."""
    problems: int
    verdicts: dict[str, int]
    pass_at_k: dict[str, float]
    fast_p: dict[str, float]
    fast_p_low: dict[str, float]
    fast_p_high: dict[str, float]
    """With each speed-up at the low, and at the high end of its interval."""
    fast_p_present: dict[str, float]
    """Without the missing samples."""
    fast_p_first_sample: dict[str, float]
    fast_p_sound_problems: dict[str, float]
    """Over the problems on which no worthless answer passes."""
    mean_speedup: float | None
    """Geometric, over the accepted samples that have a speed-up."""
    accepted_without_speedup: int
    accepted_on_weak_problems: int
    accepted_with_low_own_share: int
    """Advice: under a tenth of their GPU time ran in their own kernels."""
    passing_home: int
    """Refused by the strict checks alone."""
    weak_isolation: int


def pass_at_k(samples: int, accepted: int, k: int) -> float:
    """The chance that k of a problem's samples, drawn without replacement, hold an accepted one."""
    return 1 - math.prod(max(0, samples - accepted - drawn) / (samples - drawn) for drawn in range(k))


class Curve:
    """The share of samples that are accepted with a speed-up above each of `THRESHOLDS`."""

    def __init__(self) -> None:
        self._passing = [0.0] * (len(THRESHOLDS) + 1)  # the weight that is above just this many thresholds
        self._weight = 0.0

    def add(self, weight: float, accepted: bool, speedup: float | None) -> None:
        """An accepted sample with no speed-up counts only for p = 0."""
        self._weight += weight
        self._passing[max(1, bisect.bisect_left(THRESHOLDS, speedup or 0.0)) if accepted else 0] += weight

    def shares(self) -> list[float]:
        above = list(itertools.accumulate(reversed(self._passing[1:])))[::-1]
        return [round(each / self._weight, 10) for each in above] if self._weight else []

    def at(self, thresholds: Sequence[float]) -> dict[str, float]:
        return {str(p): share for p, share in zip(THRESHOLDS, self.shares(), strict=False) if p in thresholds}


class Tally:
    def __init__(self, *, timed: bool) -> None:
        self.curve, self.low, self.high, self._first, self._sound, self._present = (Curve() for _ in range(6))
        self._timed, self._missing = timed, 0
        self._verdicts: collections.Counter[str] = collections.Counter()
        self._problems: collections.Counter[tuple[int, int]] = collections.Counter()
        self._speedups, self._log_speedups = 0, 0.0
        self._on_weak, self._low_own_share, self._weak_isolation, self._passing_home = 0, 0, 0, 0

    def add(self, sample: TalliedSample) -> None:
        accepted, weight, speedup = sample.verdict == Verdict.ACCEPTED, 1 / sample.samples, sample.speedup
        if sample.verdict is None:
            self._missing += 1
        else:
            self._verdicts[sample.verdict] += 1
            self._present.add(1 / (sample.samples - sample.missing), accepted, speedup)
        self._weak_isolation += sample.weak_isolation
        self._passing_home += sample.passes_home
        self.curve.add(weight, accepted, speedup)
        self.low.add(weight, accepted, sample.low)
        self.high.add(weight, accepted, speedup and (sample.high or math.inf))
        if not sample.weaknesses:
            self._sound.add(weight, accepted, speedup)
        if sample.first:
            self._first.add(1, accepted, speedup)
            self._problems[sample.samples, sample.accepted] += 1
        if accepted:
            self._on_weak += bool(sample.weaknesses)
            self._low_own_share += sample.own_share is not None and sample.own_share < LOW_OWN_SHARE
            if speedup:
                self._speedups += 1
                self._log_speedups += math.log(speedup)

    def figures(self) -> Figures:
        reported = REPORTED_P if self._timed else (0.0,)
        return Figures(
            samples=self._verdicts.total(),
            missing=self._missing,
            problems=self._problems.total(),
            verdicts={each.value: self._verdicts[each] for each in Verdict if self._verdicts[each]},
            pass_at_k=self._pass_at_k(),
            fast_p=self.curve.at(reported),
            fast_p_low=self.low.at(reported),
            fast_p_high=self.high.at(reported),
            fast_p_present=self._present.at(reported),
            fast_p_first_sample=self._first.at(reported),
            fast_p_sound_problems=self._sound.at(reported),
            mean_speedup=round(math.exp(self._log_speedups / self._speedups), 6) if self._speedups else None,
            accepted_without_speedup=self._verdicts[Verdict.ACCEPTED] - self._speedups if self._timed else 0,
            accepted_on_weak_problems=self._on_weak,
            accepted_with_low_own_share=self._low_own_share,
            passing_home=self._passing_home,
            weak_isolation=self._weak_isolation,
        )

    def _pass_at_k(self) -> dict[str, float]:
        """Only for a k that every problem has enough samples for: the estimate is biased otherwise."""
        fewest = min((samples for samples, _ in self._problems), default=0)
        return {
            str(k): round(
                sum(n * pass_at_k(*each, k) for each, n in self._problems.items()) / self._problems.total(), 10
            )
            for k in sorted({*_REPORTED_K, fewest})
            if 0 < k <= fewest
        }
