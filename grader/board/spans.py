"""Lays out the plot of each score and its interval, on a log axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from grader.board.ranking import RankedRow
from grader.core.text import one_line

_WIDTH = 800


@dataclass(frozen=True)
class Spans:
    spans: list[tuple[str, float, float, float]]
    """Each user, and where their interval starts, their score lies, and their interval ends."""
    ticks: list[tuple[float, float]]
    """Where each lies, and its time in µs."""


def lay_out(rows: Sequence[RankedRow]) -> Spans:
    scores = (row.score for row in rows)
    times = [(max(each.low, each.time / 2), each.time, min(each.high, each.time * 2)) for each in scores]
    start, end = math.log(min(map(min, times))) - 0.02, math.log(max(map(max, times))) + 0.02

    def x(us: float) -> float:
        return round((math.log(max(us, math.exp(start))) - start) / (end - start) * _WIDTH, 1)

    return Spans(
        [(one_line(row.user), x(low), x(time), x(high)) for row, (low, time, high) in zip(rows, times, strict=True)],
        [(x(tick), tick) for tick in _ticks(math.exp(start), math.exp(end))],
    )


def _ticks(low: float, high: float) -> list[float]:
    """At most nine round numbers between the two."""
    powers = [10.0**power for power in range(math.floor(math.log10(low)) - 2, math.ceil(math.log10(high)) + 1)]
    rounds = [digit * power for power in powers for digit in (1, 2, 5)]
    if high / low < 8:
        step = next(each for each in rounds if each >= (high - low) / 6)
        return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
    inside = [each for each in (rounds if high / low < 1000 else powers) if low <= each <= high]
    return inside[:: math.ceil(len(inside) / 9)]
