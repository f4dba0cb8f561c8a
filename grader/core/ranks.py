"""Ranks that claim no more than the clock can tell."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float

    @classmethod
    def of(cls, time: float, low: float | None, high: float | None) -> "Bounds":
        """A missing upper end is unbounded. A missing lower end earns nothing: it is the time itself."""
        return cls(time if low is None else low, math.inf if high is None else high)

    def overlaps(self, other: "Bounds") -> bool:
        return self.low <= other.high and other.low <= self.high


def shared_ranks(intervals: Sequence[Bounds]) -> list[int]:
    """For each interval, one more than the number that lie wholly below it.

    So one wide interval cannot merge the whole field into a tie, as chaining overlaps would.
    """
    highs = sorted(each.high for each in intervals)
    return [1 + bisect.bisect_left(highs, each.low) for each in intervals]
