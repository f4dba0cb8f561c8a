"""The life of one grading of an entry: wanted, given its record, or replaced. A record is never deleted."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import sqlalchemy as sa

from grader.board.pooling import ScoredAttempt, attempt_of
from grader.board.ranking import TableKey, table_of, why_excluded
from grader.contest.store.tables import entries, gradings, is_pending, records, site
from grader.core.result import Result, Verdict

Purpose = Literal["entry", "regrade", "final"]
NOT_THE_ENTRANTS_FAULT = (Verdict.GRADER_ERROR, Verdict.PROBLEM_ERROR)
_ADD = gradings.insert()


@dataclass(frozen=True, slots=True)
class Ranked:
    """What a board keeps of a rankable record. It is stored as MessagePack: changing it needs a migration."""

    table: TableKey
    attempt: ScoredAttempt[int]
    """Its source is the grading's ID."""

    @classmethod
    def of(cls, result: Result, grading: int) -> "Ranked | None":
        return None if why_excluded(result) else cls(table_of(result), attempt_of(result, grading))


decode_ranked = msgspec.msgpack.Decoder(Ranked).decode


def add(connection: sa.Connection, entry_ids: Sequence[int], purpose: Purpose) -> None:
    """The server queues them in this order."""
    common = {"purpose": purpose, "current": True, "state": "new"}
    if rows := [common | {"entry": each, "job": _job(purpose, each)} for each in entry_ids]:
        connection.execute(_ADD, rows)


def send_again(connection: sa.Connection, grading: int, purpose: Purpose, entry: int) -> None:
    update = gradings.update().where(gradings.c.id == grading, is_pending)
    connection.execute(update.values(state="new", job=_job(purpose, entry)))


def _job(purpose: Purpose, entry: int) -> str:
    """The random part lets contests share a queue."""
    return f"{purpose}-{entry}-{secrets.token_hex(6)}"


def cancel(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    """Ask the server to withdraw those that have not finished. How many that is."""
    return connection.execute(gradings.update().where(which, is_pending).values(state="cancelling")).rowcount


def replace(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    state = sa.case((is_pending, "cancelling"), else_=gradings.c.state)
    connection.execute(gradings.update().where(which).values(current=False, state=state))


def refund(connection: sa.Connection, entry: int) -> None:
    connection.execute(entries.update().where(entries.c.id == entry).values(charged=False))


def finish(connection: sa.Connection, grading: int, record: bytes, result: Result, signer: str) -> None:
    """Keep a record that has been verified, unless the grading has been cancelled meanwhile."""
    ranked = Ranked.of(result, grading)
    sequence = connection.scalar(site.update().values(results=site.c.results + 1).returning(site.c.results))
    update = gradings.update().where(gradings.c.id == grading, is_pending)
    update = update.values(state="finished", sequence=sequence, signer=signer, verdict=result.verdict.value)
    update = update.values(score_us=result.score_us, attempt=ranked and msgspec.msgpack.encode(ranked))
    if row := connection.execute(update.returning(gradings.c.entry, gradings.c.purpose)).first():
        connection.execute(records.insert(), {"grading": grading, "record": record})
        if row.purpose == "entry" and result.verdict in NOT_THE_ENTRANTS_FAULT:
            refund(connection, row.entry)
