"""Ranks that follow the score alone, and claim no more than the clock can tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from grader.core.result import Clock

MOST_DOUBT = 0.25
"""An interval counts only this far from its time, as a share. Erratic calls must not pass for nearly fast ones."""


@dataclass(frozen=True, slots=True)
class Measured:
    """A time, with its 95% interval and the part of that interval that is the clock's own."""

    time: float
    low: float
    high: float
    clock_error: float

    @classmethod
    def of(cls, time: float, low: float | None, high: float | None, clock: Clock | None) -> "Measured":
        """A missing upper end is unbounded, and a missing lower end is the time itself."""
        error = math.hypot(clock.error_us or 0.0, clock.error_share * time) if clock else 0.0
        return cls(time, time if low is None else low, math.inf if high is None else high, error)

    def ties(self, other: "Measured") -> bool:
        """By the smaller error of the two, so that a grading on a restless host buys no tie."""
        return abs(self.time - other.time) <= min(self.clock_error, other.clock_error)

    def is_close_to(self, other: "Measured") -> bool:
        """Whether another grading might order the two the other way. This is advice, and never changes a rank."""
        fast, slow = sorted((self, other), key=lambda each: each.time)
        overlap = min(fast.high, fast.time * (1 + MOST_DOUBT)) >= max(slow.low, slow.time * (1 - MOST_DOUBT))
        return overlap or self.ties(other)


def shared_ranks(ordered: Sequence[Measured]) -> list[int]:
    """For times in rising order. Each shares the rank of the one before it if it ties with the first of that rank.

    So a chain of small steps cannot merge the whole field.
    """
    ranks: list[int] = []
    for place, each in enumerate(ordered, 1):
        ranks.append(ranks[-1] if ranks and each.ties(ordered[ranks[-1] - 1]) else place)
    return ranks
