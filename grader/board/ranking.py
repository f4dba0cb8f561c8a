"""Which records count, and in what order. Pure: results in, standings out."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import msgspec

from grader.board.pooling import ScoredAttempt, attempt_of, place_users
from grader.core.eligibility import reasons_not_to_rank
from grader.core.ranks import Measured
from grader.core.result import ProblemInfo, Result
from grader.core.text import count, interval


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


@dataclass(frozen=True, kw_only=True)
class RankedRow:
    """One user's line on a board."""

    rank: int
    user: str
    score: Measured
    too_close: bool
    attempts: int
    """With these bytes. The score is their median."""
    all_attempts: int
    result: Result
    """Of the middle attempt, without its samples."""

    @property
    def interval(self) -> str:
        return interval(self.score.low, self.score.high if self.score.high < math.inf else None, self.score.time)


@dataclass(frozen=True, kw_only=True)
class RecordRow(RankedRow):
    record: str


@dataclass(frozen=True)
class Standings:
    """One version of one problem, on one model of device, by one version of the clock and of the checks."""

    problem: ProblemInfo
    device: str
    entries: tuple[RecordRow, ...]
    clock_version: int
    checks_version: int
    cards: int
    """How many different cards the ranked scores are known to come from."""

    @property
    def remarks(self) -> list[str]:
        """What a reader must know of how these scores came about."""
        said = []
        if self.cards > 1:
            said.append(f"These scores come from {self.cards} different cards, which can differ by a few percent.")
        if self.clock_version > 1:
            said.append(f"Timed by version {self.clock_version} of the clock.")
        if self.checks_version > 1:
            said.append(f"Judged by version {self.checks_version} of the checks.")
        return said


@dataclass(frozen=True)
class Leaderboard:
    standings: tuple[Standings, ...]
    excluded: tuple[Excluded, ...]
    records: int

    @property
    def summary(self) -> str:
        ranked = sum(len(standings.entries) for standings in self.standings)
        beaten = self.records - ranked - len(self.excluded)
        return (
            f"{count(self.records, 'record')}: {ranked:,} ranked, {beaten:,} pooled or beaten by the same user, "
            f"{len(self.excluded):,} excluded."
        )


def why_excluded(result: Result) -> str | None:
    """The facts in the record decide, and then whatever else the grader that signed it held against it."""
    reasons = reasons_not_to_rank(result) or list(result.unrankable)
    if not reasons and (result.clock is None or result.clock.name not in ("outside", "cpu")):
        return "another clock: not timed from outside the sandbox"
    return "; ".join(reasons) or (None if result.rankable and (result.score_us or 0) > 0 else "not rankable")


class TableKey(NamedTuple):
    """Only results that agree in this can be ranked against each other. A contest stores it, as a list."""

    problem_sha256: str
    device: str
    clock_version: int
    checks_version: int = 1


def table_of(result: Result) -> TableKey:
    return TableKey(
        result.problem.sha256, result.host.device, result.clock.version if result.clock else 0, result.checks_version
    )


def build_board(records: Iterable[Verified | Excluded]) -> Leaderboard:
    tables: dict[TableKey, list[ScoredAttempt[tuple[str, bytes]]]] = {}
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
        packed = msgspec.msgpack.encode(result)  # a tenth of the memory, and only the ranked ones are unpacked again
        tables.setdefault(table_of(result), []).append(attempt_of(result, (each.record, packed)))
    standings = [_rank(attempts) for attempts in tables.values()]
    standings.sort(key=lambda each: (each.problem.name, each.device, table_of(each.entries[0].result)))
    return Leaderboard(tuple(standings), tuple(excluded), seen)


def board_json(board: Leaderboard) -> dict[str, Any]:
    return {
        "records": board.records,
        "boards": [
            {
                "problem": asdict(each.problem),
                "device": each.device,
                "clock_version": each.clock_version,
                "checks_version": each.checks_version,
                "cards": each.cards,
                "entries": list(map(_entry_json, each.entries)),
            }
            for each in board.standings
        ],
        "excluded": list(map(vars, board.excluded)),
    }


def _rank(attempts: list[ScoredAttempt[tuple[str, bytes]]]) -> Standings:
    places = place_users(attempts)
    entries = tuple(
        RecordRow(
            rank=place.rank,
            user=place.best.middle.user or f"(no user) {place.best.middle.sha256[:8]}",
            record=place.best.middle.source[0],
            result=msgspec.msgpack.decode(place.best.middle.source[1], type=Result),
            score=place.best.score,
            attempts=place.best.attempts,
            all_attempts=place.all_attempts,
            too_close=place.too_close,
        )
        for place in places
    )
    table = table_of(first := entries[0].result)
    cards = {card for place in places for card in place.best.cards}
    return Standings(first.problem, table.device, entries, table.clock_version, table.checks_version, len(cards))


def _entry_json(entry: RecordRow) -> dict[str, Any]:
    result = entry.result
    return {
        "rank": entry.rank,
        "user": result.options.user,
        "score_us": entry.score.time,
        "score_low_us": entry.score.low,
        "score_high_us": entry.score.high if entry.score.high < math.inf else None,
        "too_close_to_call": entry.too_close,
        "attempts": entry.attempts,
        "all_attempts": entry.all_attempts,
        "card": result.host.card,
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
