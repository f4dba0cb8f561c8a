"""The live boards. They rank as `grade board` does, and take in each new record without reading the rest again."""

import dataclasses
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa

from grader.board.pooling import Placing, ScoredAttempt, place_users
from grader.board.ranking import RankedRow, TableKey
from grader.contest.rules.gradings import Ranked, decode_ranked
from grader.contest.store.config import Config
from grader.contest.store.database import Contest
from grader.contest.store.tables import (
    AnyRow,
    disqualified_for,
    entries,
    gradings,
    is_pending,
    problems,
    records,
    site,
    users,
)
from grader.core.result import Result
from grader.errors import VerificationError
from grader.records.record import open_record
from grader.report.rates import rates

T = TypeVar("T")
_COUNTERS = sa.select(site.c.acts, site.c.results, site.c.frozen)


@dataclass(frozen=True, kw_only=True)
class LiveRow(RankedRow):
    final: bool
    """Whether the score is from the final."""
    table: TableKey
    """Ranks compare only within one."""
    entry: int
    grading: int
    """The middle attempt's."""
    gradings: dict[int, int]
    """Those of all the attempts that the score is the median of, each with its entry."""
    received: float
    speed_of_light: float | None
    """The mean over the scored cases that state their work."""


@dataclass(frozen=True, order=True)
class Step:
    """An entry that was the fastest so far when it was received."""

    received: float
    score_us: float
    user: str


@dataclass(frozen=True, kw_only=True, eq=False)
class LiveBoard:
    problem: str
    rows: tuple[LiveRow, ...]
    """Best first within each table. Finalists come before all others."""
    steps: tuple[Step, ...]
    frozen: float | None
    final_left: int
    """How many gradings of a final are still to come. Its ranks are shown once none is."""
    refused_in_final: dict[str, int]
    """For each finalist who had gradings that gave no score, how many."""
    _made: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, make: Callable[[], T]) -> T:
        """Keeps what the site makes of this board, until a new result or an edit of the settings replaces it."""
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made


def counted(config: Config, problem: str, until: float | None) -> "sa.Select[*tuple[Any, ...]]":
    """The gradings that a problem's board rests on. With `until`, those of entries received by then, and no final."""
    query = sa.select(gradings.c.id, gradings.c.entry, gradings.c.purpose, gradings.c.attempt)
    query = query.add_columns(entries.c.received, users.c.name).select_from(gradings.join(entries).join(users))
    query = query.where(entries.c.problem == problem, gradings.c.current, gradings.c.signer.in_(list(config.keys)))
    query = query.where(~users.c.organiser, ~users.c.removed, disqualified_for.is_(None))
    return query if until is None else query.where(entries.c.received <= until, gradings.c.purpose != "final")


class LiveBoards:
    """Threads may share it. What it gives is never older than the database, whichever process wrote there."""

    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        self._keepers: dict[tuple[str, bool], _Keeper] = {}
        self._updating = threading.Lock()

    def get(self, problem: str, *, live: bool = False) -> LiveBoard:
        """`live` sees through a freeze."""
        return self.ready(problem, live=live) or self._update(problem, live)

    def ready(self, problem: str, *, live: bool = False) -> LiveBoard | None:
        """The board if it is up to date. This never waits, and is quick."""
        acts, results, frozen = self._contest.counters()
        keeper = self._keepers.get((problem, live or frozen is None))
        fresh = keeper and keeper.config is self._contest.config and keeper.acts >= acts and keeper.results >= results
        return keeper.board if keeper and fresh else None

    def _update(self, problem: str, live: bool) -> LiveBoard:
        with self._updating, self._contest.reading() as connection:
            connection.exec_driver_sql("BEGIN")  # So that all of its reads see one moment.
            config, (acts, results, frozen) = self._contest.config, connection.execute(_COUNTERS).one()
            keeper = self._keepers.get(key := (problem, live or frozen is None))
            if not (keeper and keeper.config is config and keeper.acts == acts):
                keeper = _Keeper(config, problem, None if live else frozen, acts, keeper)
            board = keeper.board if keeper.board and keeper.results == results else keeper.update(connection)
            self._keepers[key] = keeper
        return board


def board_at(contest: Contest, connection: sa.Connection, problem: str) -> LiveBoard:
    """The live board, made afresh as the caller's transaction sees it."""
    return _Keeper(contest.config, problem, None, 0, None).update(connection)


class _Field:
    """The attempts in one table. Each user's best bytes are kept apart, so that ranking looks at those alone."""

    def __init__(self) -> None:
        self._all: dict[str | None, list[ScoredAttempt[int]]] = {}
        self._best: dict[str | None, list[ScoredAttempt[int]]] = {}

    def add(self, attempt: ScoredAttempt[int]) -> None:
        self._all.setdefault(attempt.user, []).append(attempt)
        self._best.pop(attempt.user, None)

    def remove(self, attempt: ScoredAttempt[int]) -> None:
        self._all[attempt.user].remove(attempt)
        self._best.pop(attempt.user, None)

    def best_of(self, user: str | None) -> tuple[int, ...]:
        return tuple(each.source for each in self._best[user])

    def places(self) -> list[tuple[Placing[int], int]]:
        """Each with the number of all that user's attempts."""
        for user in self._all.keys() - self._best.keys():
            own = self._all[user]
            chosen = own and place_users(own)[0].best.middle.sha256
            self._best[user] = [each for each in own if each.sha256 == chosen]
        places = place_users(each for best in self._best.values() for each in best)
        return [(place, len(self._all[place.best.middle.user])) for place in places]


class _Keeper:
    """One board, kept up to date until an organiser's act or an edit calls for a new one."""

    def __init__(self, config: Config, problem: str, until: float | None, acts: int, old: "_Keeper | None") -> None:
        self.config, self.acts, self.results = config, acts, -1
        self.board: LiveBoard | None = None
        self._problem, self._until = problem, until
        self._fields: dict[tuple[bool, TableKey], _Field] = {}
        self._origins: dict[int, tuple[int, float]] = {}
        self._refused: dict[str, int] = {}
        self._steps: list[Step] = []
        self._verified: dict[int, tuple[Result, float | None]] = old._verified if old else {}

    def update(self, connection: sa.Connection) -> LiveBoard:
        results = connection.execute(_COUNTERS).one().results
        problem = connection.execute(sa.select(problems).where(problems.c.name == self._problem)).first()
        query = counted(self.config, self._problem, self._until).where(gradings.c.sequence > self.results)
        rows = connection.execute(query.where(gradings.c.attempt.is_not(None) | (gradings.c.purpose == "final"))).all()
        left = self._final_left(connection) if problem and problem.final_card and self._until is None else 0
        if rows or self.board is None or left != self.board.final_left:
            self._take(rows, problem.sha256 if problem else None)
            self.board = LiveBoard(
                problem=self._problem,
                rows=tuple(self._rows(connection, with_final=not left)),
                steps=tuple(self._steps),
                frozen=self._until,
                final_left=left,
                refused_in_final={} if left else dict(self._refused),
            )
        self.results = results
        return self.board

    def _final_left(self, connection: sa.Connection) -> int:
        query = sa.select(sa.func.count()).select_from(gradings.join(entries))
        query = query.where(is_pending, gradings.c.purpose == "final", entries.c.problem == self._problem)
        return connection.execute(query).scalar_one()

    def _take(self, rows: Iterable[AnyRow], version: str | None) -> None:
        steps = self._steps
        for grading, entry, purpose, attempt, received, user in rows:
            ranked, final = attempt and decode_ranked(attempt), purpose == "final"
            if ranked and ranked.table.problem_sha256 == version:
                if (key := (final, ranked.table)) not in self._fields:
                    self._fields[key] = _Field()
                self._fields[key].add(_named(ranked.attempt, user))
                self._origins[grading] = entry, received
                steps += [] if final else [Step(received, ranked.attempt.score.time, user)]
            elif final:
                self._refused[user] = self._refused.get(user, 0) + 1
        self._steps = []
        for step in sorted(steps, key=lambda step: step.received):
            if not self._steps or step.score_us < self._steps[-1].score_us:
                self._steps.append(step)

    def _rows(self, connection: sa.Connection, *, with_final: bool) -> list[LiveRow]:
        tables = {key: self._table(connection, *key) for key in self._fields if with_final or not key[0]}
        order = sorted(tables, key=lambda key: (not key[0], -len(tables[key]), key))
        rows = [row for key in order if key[0] for row in tables[key]]
        finalists = {row.user for row in rows}
        for key in order:
            rest = [] if key[0] else [row for row in tables[key] if row.user not in finalists]
            if finalists:  # The others follow the finalists, in their old order and with their old ties.
                ranks = {row.rank: len(finalists) + place for place, row in reversed(list(enumerate(rest, 1)))}
                rest = [dataclasses.replace(row, rank=ranks[row.rank]) for row in rest]
            rows += rest
        return rows

    def _table(self, connection: sa.Connection, final: bool, table: TableKey) -> list[LiveRow]:
        field = self._fields[final, table]
        while unsound := self._verify(connection, table, places := field.places()):
            for attempt in unsound:
                field.remove(attempt)
        rows = []
        for place, all_attempts in places:
            middle = place.best.middle
            (entry, received), (result, speed_of_light) = self._origins[middle.source], self._verified[middle.source]
            rows.append(
                LiveRow(
                    rank=place.rank,
                    user=middle.user or "",
                    score=place.best.score,
                    too_close=place.too_close,
                    attempts=place.best.attempts,
                    all_attempts=all_attempts,
                    final=final,
                    table=table,
                    entry=entry,
                    grading=middle.source,
                    gradings={each: self._origins[each][0] for each in field.best_of(middle.user)},
                    received=received,
                    result=result,
                    speed_of_light=speed_of_light,
                )
            )
        return rows

    def _verify(
        self, connection: sa.Connection, table: TableKey, places: list[tuple[Placing[int], int]]
    ) -> list[ScoredAttempt[int]]:
        """Open again the record behind each place. Returns the attempts that their records do not bear out."""
        new = {place.best.middle.source: place.best.middle for place, _ in places}
        new = {grading: attempt for grading, attempt in new.items() if grading not in self._verified}
        for grading, record in connection.execute(sa.select(records).where(records.c.grading.in_(list(new)))):
            try:
                result = open_record(record, self.config.keys, samples=False)
            except VerificationError:
                continue
            if Ranked.of(result, grading) == Ranked(table, _named(new[grading], result.options.user)):
                self._verified[grading] = dataclasses.replace(result, log=""), _speed_of_light(result)
                del new[grading]
        return list(new.values())


def _named(attempt: ScoredAttempt[int], user: str | None) -> ScoredAttempt[int]:
    """A record keeps the name that its user had at the time."""
    return attempt if attempt.user == user else dataclasses.replace(attempt, user=user)


def _speed_of_light(result: Result) -> float | None:
    shares = [share for case in result.cases if case.weight and (share := rates(case, result.ceilings).speed_of_light)]
    return sum(shares) / len(shares) if shares else None
