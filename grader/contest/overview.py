"""What organisers are shown of a contest, by command and on their page."""

import time
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from grader.contest.contest import Contest
from grader.contest.entries import Entry, list_entries
from grader.contest.tables import (
    AnyRow,
    credentials,
    disqualifications,
    entries,
    gradings,
    is_pending,
    log,
    site,
    users,
)
from grader.contest.versions import Version, versions
from grader.queue import WorkerStatus

FRESH_SECONDS = 10.0
"""The server notes its workers several times within this."""


@dataclass(frozen=True, kw_only=True)
class Overview:
    workers: list[WorkerStatus] | None
    """None if no server is running, or it cannot reach its queue."""
    pending: dict[str, int]
    """How many gradings are to come, for each purpose."""
    unfinished: list[Entry]
    """The oldest."""
    problems: dict[str, Version]
    frozen: float | None
    users: int
    entries: int


def overview(contest: Contest) -> Overview:
    pending = sa.select(gradings.c.purpose, sa.func.count()).where(is_pending).group_by(gradings.c.purpose)
    with contest.reading() as connection:
        return Overview(
            workers=live_workers(contest),
            pending={purpose: number for purpose, number in connection.execute(pending)},  # noqa: C416
            unfinished=list_entries(contest, unfinished=True, limit=20),
            problems=versions(contest, connection),
            frozen=connection.scalar(sa.select(site.c.frozen)),
            users=connection.execute(sa.select(sa.func.count()).where(~users.c.organiser)).scalar_one(),
            entries=connection.execute(sa.select(sa.func.count()).select_from(entries)).scalar_one(),
        )


def note_workers(contest: Contest, workers: list[WorkerStatus] | None) -> None:
    with contest.writing() as connection:
        connection.execute(site.update().values(workers=msgspec.json.encode(workers), workers_seen=time.time()))


def live_workers(contest: Contest) -> list[WorkerStatus] | None:
    query = sa.select(site.c.workers).where(site.c.workers_seen > time.time() - FRESH_SECONDS)
    with contest.reading() as connection:
        noted = connection.scalar(query)
    workers: list[WorkerStatus] | None = msgspec.json.decode(noted or b"null", type=list[WorkerStatus] | None)
    return workers


def list_users(contest: Contest) -> list[dict[str, Any]]:
    tokens = sa.select(sa.func.count()).where(credentials.c.user == users.c.id, credentials.c.kind == "token")
    entered = sa.select(sa.func.count()).where(entries.c.user == users.c.id)
    barred = sa.select(disqualifications.c.reason).where(
        disqualifications.c.user == users.c.id, disqualifications.c.sha256.is_(None)
    )
    facts = {"tokens": tokens, "entries": entered, "disqualified": barred}
    query = sa.select(
        users.c.name, users.c.organiser, *(each.scalar_subquery().label(key) for key, each in facts.items())
    )
    with contest.reading() as connection:
        return [_plain(row) for row in connection.execute(query.order_by(users.c.key))]


def read_log(contest: Contest, limit: int | None = None) -> list[dict[str, Any]]:
    """Newest first."""
    with contest.reading() as connection:
        return [_plain(row) for row in connection.execute(sa.select(log).order_by(log.c.id.desc()).limit(limit))]


def _plain(row: AnyRow) -> dict[str, Any]:
    return {str(key): value for key, value in row._asdict().items()}  # SQLAlchemy's keys are a subclass of str.
