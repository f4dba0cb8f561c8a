"""Which records count, and in what order. Pure: results in, standings out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from grader.core.eligibility import reasons_not_to_rank
from grader.core.ranks import Bounds, shared_ranks
from grader.core.result import ProblemInfo, Result


@dataclass(frozen=True)
class Verified:
    record: str
    result: Result


@dataclass(frozen=True)
class Excluded:
    record: str
    reason: str
    user: str | None = None
    """Known only if the record verified."""


@dataclass(frozen=True)
class Entry:
    rank: int
    record: str
    result: Result

    @property
    def who(self) -> str:
        return self.result.options.user or f"(no user) {self.result.submission.sha256[:8]}"


@dataclass(frozen=True)
class Standings:
    """One version of one problem, on one model of device."""

    problem: ProblemInfo
    device: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Board:
    standings: tuple[Standings, ...]
    excluded: tuple[Excluded, ...]
    records: int


def why_excluded(result: Result) -> str | None:
    """The facts in the record decide, and then whatever else the grader that signed it held against it."""
    reasons = reasons_not_to_rank(result) or list(result.unrankable)
    if not reasons and (result.clock is None or result.clock.name not in ("outside", "cpu")):
        return "another clock: not timed from outside the sandbox"
    return "; ".join(reasons) or (None if result.rankable and (result.score_us or 0) > 0 else "not rankable")


def build_board(records: Iterable[Verified | Excluded]) -> Board:
    """Holds only each user's best so far. A record with no user stands for its submission."""
    best: dict[tuple[str, str], dict[tuple[str | None, str | None], Verified]] = {}
    excluded = []
    seen = 0
    for each in records:
        seen += 1
        if isinstance(each, Excluded):
            excluded.append(each)
            continue
        result, user = each.result, each.result.options.user
        if reason := why_excluded(result):
            excluded.append(Excluded(each.record, reason, user))
            continue
        users = best.setdefault((result.problem.sha256, result.host.device), {})
        who = (user, None if user else result.submission.sha256)
        users[who] = min(users.get(who, each), each, key=_order)
    standings = [_rank(sorted(users.values(), key=_order)) for users in best.values()]
    standings.sort(key=lambda each: (each.problem.name, each.device, each.problem.sha256))
    return Board(tuple(standings), tuple(excluded), seen)


def board_json(board: Board) -> dict[str, Any]:
    return {
        "records": board.records,
        "boards": [
            {"problem": asdict(each.problem), "device": each.device, "entries": list(map(_entry_json, each.entries))}
            for each in board.standings
        ],
        "excluded": list(map(vars, board.excluded)),
    }


def _order(each: Verified) -> tuple[float, str, str]:
    return each.result.score_us or 0.0, each.result.date, each.record


def _rank(best: list[Verified]) -> Standings:
    results = [each.result for each in best]
    ranks = shared_ranks([Bounds.of(each.score_us or 0.0, each.score_low_us, each.score_high_us) for each in results])
    entries = [Entry(rank, each.record, each.result) for rank, each in zip(ranks, best, strict=True)]
    first = results[0]
    return Standings(first.problem, first.host.device, tuple(sorted(entries, key=lambda entry: entry.rank)))


def _entry_json(entry: Entry) -> dict[str, Any]:
    result = entry.result
    return {
        "rank": entry.rank,
        "user": result.options.user,
        "score_us": result.score_us,
        "score_low_us": result.score_low_us,
        "score_high_us": result.score_high_us,
        "submission": vars(result.submission),
        "job": result.options.job,
        "date": result.date,
        "record": entry.record,
        "cases": [
            {key: getattr(case, key) for key in ("name", "weight", "time_us", "low_us", "high_us")}
            for case in result.cases
            if case.time_us is not None
        ],
    }
