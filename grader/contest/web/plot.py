"""Lays out the plot of the best score over time. Positions are percentages, so it fits any width with legible text."""

import math
from dataclasses import dataclass

from grader.contest.rules.standings import LiveBoard, Step

_TICKS = 4


@dataclass(frozen=True)
class Mark:
    step: Step
    x: float
    y: float
    until: float
    """Where the next mark stands, or the plot ends."""
    next_y: float


@dataclass(frozen=True)
class Plot:
    marks: list[Mark]
    ticks: list[tuple[float, float]]
    """Each one's height, and its time in µs. The axis is logarithmic."""
    start: float
    end: float


def lay_out(board: LiveBoard) -> Plot | None:
    """None until the first score has been beaten."""
    steps = board.steps
    if len(steps) < 2:
        return None
    start, end = (
        steps[0].received,
        max(steps[-1].received, *(row.received for row in board.rows), steps[0].received + 1),
    )
    slowest, fastest = steps[0].score_us, steps[-1].score_us
    xs = [round(97 * (step.received - start) / (end - start), 2) for step in steps]
    ys = [round(100 * math.log(slowest / step.score_us) / math.log(slowest / fastest), 2) for step in steps]
    marks = list(map(Mark, steps, xs, ys, [*xs[1:], 100.0], [*ys[1:], ys[-1]]))
    shares = [number / (_TICKS - 1) for number in range(_TICKS)]
    return Plot(marks, [(round(100 * each, 2), slowest * (fastest / slowest) ** each) for each in shares], start, end)
