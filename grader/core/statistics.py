"""Medians, their intervals, and scores. Pure functions; a disturbed round is an infinite sample."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.95
_NORMAL_QUANTILE = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_FEW = 3


@dataclass(frozen=True)
class Interval:
    low: float
    median: float
    high: float


def median_interval(samples: Sequence[float]) -> Interval:
    """By order statistics, so for any distribution. With under six samples it is their range, and covers less."""
    count = len(samples)
    outside, tail = 0, 1  # `tail` counts the ways for at most `outside` samples to fall below the true median
    while (tail := tail + math.comb(count, outside + 1)) / 2**count <= (1 - CONFIDENCE) / 2:
        outside += 1
    return _trimmed(samples, outside)


def middle_of(samples: Sequence[float]) -> Interval:
    """The range without the lowest and the highest twentieth, and never set by a few lucky samples."""
    return _trimmed(samples, min(max(len(samples) // 20, _FEW), (len(samples) - 1) // 2))


def quartiles(samples: Sequence[float]) -> Interval:
    """The range without the lowest and the highest quarter."""
    return _trimmed(samples, len(samples) // 4)


def _trimmed(samples: Sequence[float], outside: int) -> Interval:
    """The range without so many samples at each end."""
    ordered = sorted(samples)
    return Interval(ordered[outside], statistics.median(ordered), ordered[-1 - outside])


def spread(samples: Sequence[float]) -> float:
    """A standard deviation that outliers cannot move: the scaled median absolute deviation."""
    middle = statistics.median(samples)
    return 1.4826 * statistics.median(abs(each - middle) for each in samples) if math.isfinite(middle) else math.inf


def samples_needed(deviation: float, half_width: float) -> float:
    """How many samples bring the interval on their median down to plus or minus `half_width`."""
    return math.pi / 2 * (_NORMAL_QUANTILE * deviation / half_width) ** 2


def score(times: Sequence[float], weights: Sequence[float], ranking: str) -> float | None:
    """The weighted geometric mean, the weighted mean, or the last weighted time. None if nothing has weight."""
    counted = [(time, weight) for time, weight in zip(times, weights, strict=True) if weight > 0]
    if not counted:
        return None
    total = sum(weight for _, weight in counted)
    if ranking == "last":
        return counted[-1][0]
    if ranking == "mean":
        return sum(time * weight for time, weight in counted) / total
    return math.exp(sum(math.log(time) * weight for time, weight in counted) / total)
