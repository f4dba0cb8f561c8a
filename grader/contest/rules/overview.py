"""What organisers are shown of a contest, by command and on their page."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from grader.contest.rules.entries import ContestEntry, list_entries
from grader.contest.rules.gradings import NOT_THE_ENTRANTS_FAULT
from grader.contest.rules.versions import Version, open_version, versions
from grader.contest.store.copies import stamp_of
from grader.contest.store.database import Contest
from grader.contest.store.tables import (
    AnyRow,
    credentials,
    disqualifications,
    entries,
    gradings,
    is_pending,
    log,
    problems,
    site,
    users,
)
from grader.errors import GraderError
from grader.queue import WorkerStatus

FRESH_SECONDS = 10.0
"""The server notes its workers several times within this."""


@dataclass(frozen=True, kw_only=True)
class Overview:
    workers: list[WorkerStatus] | None
    """None if no server is running, or it cannot reach its queue."""
    pending: dict[str, int]
    """How many gradings are to come, for each purpose."""
    unfinished: list[ContestEntry]
    """The oldest."""
    problems: dict[str, Version]
    frozen: float | None
    users: int
    entries: int
    warnings: list[str]


def overview(contest: Contest) -> Overview:
    pending = sa.select(gradings.c.purpose, sa.func.count()).where(is_pending).group_by(gradings.c.purpose)
    with contest.reading() as connection:
        return Overview(
            workers=live_workers(contest),
            pending={purpose: number for purpose, number in connection.execute(pending)},  # noqa: C416
            unfinished=list_entries(contest, unfinished=True, limit=20),
            problems=_without_mended_failures(contest, connection),
            frozen=connection.scalar(sa.select(site.c.frozen)),
            users=connection.execute(
                sa.select(sa.func.count()).where(~users.c.organiser, ~users.c.removed)
            ).scalar_one(),
            entries=connection.execute(sa.select(sa.func.count()).select_from(entries)).scalar_one(),
            warnings=warnings(contest, connection),
        )


def warnings(contest: Contest, connection: sa.Connection) -> list[str]:
    """About entries that are on no board through no fault of their own."""
    each_problem = sa.select(entries.c.problem, sa.func.count()).group_by(entries.c.problem)
    unlisted = each_problem.where(entries.c.problem.not_in(list(contest.config.problems)))
    failed = each_problem.join(gradings).where(gradings.c.state == "finished", gradings.c.purpose == "regrade")
    failed = failed.where(gradings.c.current, gradings.c.verdict.in_(NOT_THE_ENTRANTS_FAULT))
    return [
        *(
            f"{name} is no longer listed, so its entries ({number:,}) are on no board. List it again to restore them."
            for name, number in connection.execute(unlisted)
        ),
        *(
            f"The regrade of {name} failed for entries ({number:,}) by the grader's or the problem's fault. "
            "Mend that, and regrade it again."
            for name, number in connection.execute(failed)
        ),
        *(
            f"{name} was edited, and there is no copy of its open version. Entries wait until you regrade it."
            for name, version in versions(contest, connection).items()
            if open_version(contest, name, version) is None
        ),
    ]


def _without_mended_failures(contest: Contest, connection: sa.Connection) -> dict[str, Version]:
    found = versions(contest, connection)
    for row in connection.execute(sa.select(problems).where(problems.c.failures.is_not(None))):
        with contextlib.suppress(GraderError):  # It is no longer listed, or is being edited just now.
            listed = contest.listed(row.name)
            if listed.name == row.name and row.failed_stamp not in (None, stamp_of(listed)):
                found[row.name] = dataclasses.replace(found[row.name], failures=None)
    return found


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
    query = sa.select(users.c.name, users.c.student_id, users.c.organiser).where(~users.c.removed)
    query = query.add_columns(*(each.scalar_subquery().label(key) for key, each in facts.items()))
    with contest.reading() as connection:
        return [_plain(row) for row in connection.execute(query.order_by(users.c.key))]


def read_log(contest: Contest, limit: int | None = None) -> list[dict[str, Any]]:
    """Newest first."""
    with contest.reading() as connection:
        return [_plain(row) for row in connection.execute(sa.select(log).order_by(log.c.id.desc()).limit(limit))]


def last_act(contest: Contest) -> int:
    with contest.reading() as connection:
        return connection.scalar(sa.select(sa.func.max(log.c.id))) or 0


def act_after(contest: Contest, who: str, earlier: int) -> str | None:
    """What they did first since the act `earlier`, unless that failed."""
    query = sa.select(log).where(log.c.who == who, log.c.id > earlier).order_by(log.c.id)
    with contest.reading() as connection:
        row = connection.execute(query).first()
    return row.detail if row and row.act != "failed" else None


def _plain(row: AnyRow) -> dict[str, Any]:
    return {str(key): value for key, value in row._asdict().items()}  # SQLAlchemy's keys are a subclass of str.
