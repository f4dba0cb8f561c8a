"""The standings over all problems."""

from collections.abc import Mapping
from dataclasses import dataclass

from grader.contest.rules.standings import LiveBoard


@dataclass(frozen=True)
class OverallEntry:  # The API sends it as it is.
    rank: int
    user: str
    points: float
    by_problem: dict[str, float]


def overall(boards: Mapping[str, LiveBoard]) -> list[OverallEntry]:
    """Each problem gives 100 points times the best score over the user's, and never more than a better rank got."""
    points: dict[str, dict[str, float]] = {}
    for name, board in boards.items():
        best: dict[object, float] = {}
        above: dict[object, tuple[int, float]] = {}
        for row in board.rows:
            table = None if board.rows[0].final else row.table
            earned = 100 * best.setdefault(table, row.score.time) / row.score.time
            rank, most = above.get(table, (0, 100.0))
            above[table] = row.rank, most if row.rank == rank else min(most, earned)
            own = points.setdefault(row.user, {})
            own[name] = max(own.get(name, 0.0), round(above[table][1], 2))
    totals: list[OverallEntry] = []
    for negated, user in sorted((-round(sum(own.values()), 2), user) for user, own in points.items()):
        rank = totals[-1].rank if totals and totals[-1].points == -negated else len(totals) + 1
        totals.append(OverallEntry(rank, user, -negated, points[user]))
    return totals
