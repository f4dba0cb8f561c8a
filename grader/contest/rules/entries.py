"""Who may enter and see what, and when; and reading entries back."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from grader.contest import times
from grader.contest.rules import gradings as grading_rules
from grader.contest.rules.people import User
from grader.contest.rules.versions import Version, open_version, versions
from grader.contest.store.config import Listed
from grader.contest.store.database import Contest
from grader.contest.store.tables import (
    AnyRow,
    disqualifications,
    disqualified_for,
    entries,
    gradings,
    is_pending,
    records,
    site,
    sources,
    users,
)
from grader.core.refusals import Forbidden, NotFound, NotSignedIn, TooMany
from grader.core.result import Result
from grader.core.submission import Submission
from grader.records.record import open_record

Mode = Literal["ranked", "test", "benchmark", "profile"]
DAY = 24 * 3600
_DOUBLE_CLICK_SECONDS = 10

_STATES = {"new": "waiting", "queued": "waiting", "cancelling": "cancelled"}
_ENTRIES = sa.select(
    *(entries.c[name] for name in ("id", "problem", "mode", "received", "file_name", "sha256", "folder")),
    users.c.name.label("user"),
    users.c.id.label("owner"),
    gradings.c.id.label("grading"),
    *(gradings.c[name] for name in ("job", "purpose", "state", "verdict", "score_us")),
    disqualified_for.label("disqualified"),
).where(
    users.c.id == entries.c.user, gradings.c.entry == entries.c.id, gradings.c.current, gradings.c.purpose != "final"
)
_ONE = _ENTRIES.where(entries.c.id == sa.bindparam("id"))
_own = entries.c.user == sa.bindparam("user")
_CHARGED = (
    sa.select(entries.c.received)
    .where(_own, entries.c.received > sa.bindparam("since"), entries.c.charged)
    .where((entries.c.mode == "ranked") == sa.bindparam("ranked"))
    .order_by(entries.c.received.desc())
)
_UNFINISHED = sa.select(entries.c.problem).where(
    _own,
    # As a list for each entry, so that SQLite starts from the user's few entries and not from all that wait.
    sa.select(sa.func.max(is_pending & (gradings.c.purpose == "entry")))
    .where(gradings.c.entry == entries.c.id)
    .scalar_subquery(),
)
_BARRED = sa.select(disqualifications.c.reason).where(
    disqualifications.c.user == sa.bindparam("user"), disqualifications.c.sha256.is_(None)
)
_ADD_ENTRY, _ADD_SOURCE = entries.insert().returning(entries.c.id), sources.insert()


@dataclass(frozen=True, kw_only=True)
class ContestEntry:
    """With its latest grading, a final's aside."""

    id: int
    user: str
    owner: int
    """The user's number. A name can change hands."""
    problem: str
    mode: str
    received: float
    file_name: str
    sha256: str
    folder: bool
    grading: int
    job: str
    purpose: str
    state: str
    """waiting, finished or cancelled. Only the queue knows whether one that waits is running."""
    verdict: str | None
    score_us: float | None
    disqualified: str | None


def check_visitor(contest: Contest, user: User | None) -> None:
    if user is None and not contest.config.public:
        raise NotSignedIn("This contest is private. Sign in with your token to see it.")


def visible_problems(contest: Contest, user: User | None) -> dict[str, Version]:
    check_visitor(contest, user)
    found = contest.kept("versions", lambda connection: versions(contest, connection))
    if user and user.organiser:
        return found
    opened = contest.config.has_opened(time.time())
    return {name: version for name, version in found.items() if opened and version.state != "closed"}


def visible_problem(contest: Contest, user: User | None, name: str) -> tuple[Listed, Version]:
    visible, listed = visible_problems(contest, user), _listed(contest, user, name, time.time())
    if listed.name not in visible:
        raise Forbidden(f"The problem {listed.name} has not opened yet.")
    return open_version(contest, listed.name, version := visible[listed.name]) or listed, version


def _listed(contest: Contest, user: User | None, name: str, now: float) -> Listed:
    """Before the contest opens every name gets the same answer, so that nobody can guess at its problems."""
    config = contest.config
    if config.opens and not config.has_opened(now) and not (user and user.organiser):
        raise Forbidden(f"The contest opens at {times.readable(config.opens)}.")
    return contest.listed(name)


def why_not_now(contest: Contest, user: User, version: Version, mode: Mode) -> str | None:
    """What `enter` would answer at the moment."""
    try:
        with contest.reading() as connection:
            _check_entry(contest, connection, user, version, mode, time.time())
    except (Forbidden, TooMany) as refusal:
        return str(refusal)
    return None


def enter(
    contest: Contest, user: User, problem: str, mode: Mode, submission: Submission, received: float, *, once: bool
) -> int:
    """Returns the entry's ID once it is safely on the disk. `received` is when its last byte arrived.

    With `once`, the same entry as one of a moment ago is that one.
    """
    name, files = _listed(contest, user, problem, received).name, msgspec.msgpack.encode(submission.files)
    entry = {"user": user.id, "problem": name, "mode": mode, "sha256": submission.sha256, "charged": True}
    same = sa.select(entries.c.id).filter_by(**entry).where(entries.c.received > received - _DOUBLE_CLICK_SECONDS)
    entry |= {"file_name": submission.name, "folder": submission.folder, "received": received}
    with contest.writing() as connection:
        if once and (earlier := connection.scalar(same)):
            return int(earlier)
        _check_entry(contest, connection, user, versions(contest, connection)[name], mode, received)
        number: int = connection.execute(_ADD_ENTRY, entry).scalar_one()
        connection.execute(_ADD_SOURCE, {"entry": number, "files": files})
        grading_rules.add(connection, [number], "entry")
    return number


def entries_left(contest: Contest, user: User, mode: Mode) -> int | None:
    if (most := _daily_quota(contest, mode)) is None or user.organiser:
        return None
    with contest.reading() as connection:
        return max(0, most - len(_charged(connection, user, mode, time.time())))


def _daily_quota(contest: Contest, mode: Mode) -> int | None:
    return contest.config.quota.ranked_per_day if mode == "ranked" else contest.config.quota.test_per_day


def _charged(connection: sa.Connection, user: User, mode: Mode, now: float) -> list[float]:
    return list(connection.scalars(_CHARGED, {"user": user.id, "ranked": mode == "ranked", "since": now - DAY}))


def _check_entry(
    contest: Contest, connection: sa.Connection, user: User, version: Version, mode: Mode, now: float
) -> None:
    config = contest.config
    if not user.organiser and config.closes and config.has_closed(now):
        raise Forbidden(f"The contest closed at {times.readable(config.closes)}.")
    if version.state == "closed":
        raise Forbidden("This problem is not open: it has not passed its admission tests.")
    if version.final_card and mode == "ranked":
        raise Forbidden("This problem has gone to its final, and takes no more ranked entries.")
    if reason := connection.scalar(_BARRED, {"user": user.id}):
        raise Forbidden(f"You are disqualified: {reason}")
    if user.organiser:
        return
    most, kind = _daily_quota(contest, mode), "ranked entries" if mode == "ranked" else "tests, benchmarks and profiles"
    if most == 0:
        raise TooMany(f"This contest's quota allows no {kind}.", DAY)
    if most and len(charged := _charged(connection, user, mode, now)) >= most:
        free = charged[most - 1] + DAY
        raise TooMany(
            f"You have used your quota of {kind}, which is {most} in 24 hours. "
            f"The next is free at {times.readable(free + 60)}.",
            free - now,
        )
    # One for a problem that is no longer listed may never finish.
    if (most := config.quota.waiting) and (
        sum(name in config.problems for name in connection.scalars(_UNFINISHED, {"user": user.id})) >= most
    ):
        raise TooMany(f"Your quota of waiting entries is {most}. Enter again once one has finished.", 5)


def get_entry(connection: sa.Connection, number: int | str) -> ContestEntry:
    text = str(number)
    known = text.isascii() and text.isdecimal() and len(text) < 18
    if row := known and connection.execute(_ONE, {"id": int(text)}).first():
        return _entry(row)
    raise _no_entry(text)


def own_entry(contest: Contest, user: User, number: int | str) -> ContestEntry:
    """Another user's entry is answered as one that does not exist, except to an organiser."""
    with contest.reading() as connection:
        entry = get_entry(connection, number)
    if not user.organiser and entry.owner != user.id:
        raise _no_entry(str(number))
    return entry


def list_entries(
    contest: Contest,
    *,
    user: User | None = None,
    problem: str | None = None,
    unfinished: bool = False,
    before: int | None = None,
    limit: int = 50,
) -> list[ContestEntry]:
    """Newest first, or else the unfinished ones, oldest first."""
    query = _ENTRIES.order_by(gradings.c.entry if unfinished else gradings.c.entry.desc()).limit(limit)
    conditions = {"user": user and user.id, "problem": problem}
    query = query.where(*(entries.c[key] == value for key, value in conditions.items() if value is not None))
    query = query.where(is_pending) if unfinished else query
    query = query if before is None else query.where(gradings.c.entry < before)
    with contest.reading() as connection:
        return list(map(_entry, connection.execute(query)))


def submission_of(contest: Contest, number: int) -> Submission:
    query = sa.select(entries.c.file_name, entries.c.folder, sources.c.files).join(sources)
    with contest.reading() as connection:
        row = connection.execute(query.where(entries.c.id == number)).one()
    return Submission.from_files(row.file_name, msgspec.msgpack.decode(row.files), folder=row.folder)


def gradings_of(contest: Contest, user: User, entry: ContestEntry) -> list[AnyRow]:
    """Those that have a record, oldest first. A freeze hides the final's from contestants, as it does its ranks."""
    query = sa.select(gradings).where(gradings.c.entry == entry.id, gradings.c.state == "finished")
    with contest.reading() as connection:
        if not user.organiser and connection.scalar(sa.select(site.c.frozen)):
            query = query.where(gradings.c.purpose != "final")
        return list(connection.execute(query.order_by(gradings.c.id)))


def record_of(contest: Contest, entry: ContestEntry, grading: int | None = None) -> bytes:
    """Of its latest grading, unless another of its own is named."""
    if entry.mode == "profile":
        raise NotFound(f"Entry {entry.id} is a profile, which has no record.")
    return _stored(contest, entry, grading or entry.grading)


def result_of(contest: Contest, entry: ContestEntry) -> Result | None:
    if entry.state != "finished":
        return None
    return open_record(_stored(contest, entry, entry.grading), contest.config.keys, or_profile=True)


def best_other(contest: Contest, entry: ContestEntry) -> ContestEntry | None:
    """Its user's fastest other entry on that problem, of those that could be ranked."""
    query = _ENTRIES.where(entries.c.user == entry.owner, entries.c.problem == entry.problem, entries.c.id != entry.id)
    query = query.where(gradings.c.attempt.is_not(None), gradings.c.signer.in_(list(contest.config.keys)))
    with contest.reading() as connection:
        row = connection.execute(query.where(disqualified_for.is_(None)).order_by(gradings.c.score_us)).first()
    return _entry(row) if row else None


def _stored(contest: Contest, entry: ContestEntry, grading: int) -> bytes:
    wanted = (gradings.c.entry == entry.id, gradings.c.id == grading)
    with contest.reading() as connection:
        record: bytes | None = connection.scalar(sa.select(records.c.record).join(gradings).where(*wanted))
    if record is None:
        raise NotFound(f"Entry {entry.id} has no record{' yet' if entry.state == 'waiting' else ''}.")
    return record


def _entry(row: AnyRow) -> ContestEntry:
    facts: dict[str, Any] = row._asdict() | {"state": _STATES.get(row.state, row.state)}
    return ContestEntry(**facts)


def _no_entry(number: str) -> NotFound:
    return NotFound(f"There is no entry {number[:40]!r} that you may see.")
