"""How an entry compares: with the board, and with its user's best other entry."""

from dataclasses import dataclass

from grader.board.ranking import table_of, why_excluded
from grader.contest.rules import entries
from grader.contest.rules.entries import ContestEntry
from grader.contest.rules.standings import LiveBoard, LiveRow
from grader.contest.store.database import Contest
from grader.core.result import Result


@dataclass(frozen=True)
class Rank:
    rank: int
    out_of: int
    counts: bool
    """Whether the board ranks its user by these bytes. If not, `rank` is where they would stand."""
    row: LiveRow | None
    """Its user's."""


@dataclass(frozen=True)
class Best:
    entry: int
    score_us: float
    times: dict[str, float]
    """By case."""


def rank_of(board: LiveBoard, entry: ContestEntry, result: Result) -> Rank | None:
    if entry.mode != "ranked" or entry.disqualified or why_excluded(result):
        return None
    rows = [row for row in board.rows if row.table == table_of(result) or row.final]
    own = next((row for row in rows if row.user == entry.user), None)
    if own and own.result.submission.sha256 == entry.sha256:
        return Rank(own.rank, len(rows), True, own)
    others = [row for row in rows if row is not own]
    ahead = sum(row.final or row.score.time < (result.score_us or 0) for row in others)
    return Rank(ahead + 1, len(others) + 1, False, own)


def best_of(contest: Contest, entry: ContestEntry, result: Result) -> Best | None:
    other = entries.best_other(contest, entry) if any(case.time_us for case in result.cases) else None
    best = entries.result_of(contest, other) if other else None
    if not (other and best and best.score_us) or table_of(best) != table_of(result):
        return None
    return Best(other.id, best.score_us, {case.name: case.time_us for case in best.cases if case.time_us})
