"""Carries gradings from the contest's database to the queue, and their records back.

An entry is safe once it is in the contest's database. Every step here can be repeated, so a server that is killed, or
a queue that is away or replaced by an empty one, loses nothing.
"""

import contextlib
import glob
import logging
import threading
import time
from dataclasses import replace

import sqlalchemy as sa

from grader.contest import times
from grader.contest.rules import gradings as grading_rules
from grader.contest.rules.entries import ContestEntry, submission_of
from grader.contest.rules.overview import note_workers
from grader.contest.rules.versions import Version, open_version, versions
from grader.contest.store.config import Listed
from grader.contest.store.database import Contest
from grader.contest.store.tables import AnyRow, entries, gradings, problems, users
from grader.core.options import Options
from grader.core.result import Host, Result, SubmissionInfo, Verdict
from grader.errors import GraderError, UsageError, VerificationError
from grader.grading.pool import sign_result
from grader.grading.scoring import NO_DIGEST, ungraded_result
from grader.queue import JobStatus, Queue, Unreachable
from grader.queue.turns import Priority
from grader.records.keys import key_id
from grader.records.record import open_record

_PRIORITIES: dict[str, Priority] = {"final": "high", "entry": "normal", "regrade": "low"}
_AT_ONCE = 50
_REGRADES_QUEUED = 200
"""Enough to keep many workers busy, and few enough to ask after all the time."""
_BENCHMARK_PRECISION = 0.01
"""Less than a ranked entry's, so that a benchmark is quick, and no board takes its record."""
_POLL_SECONDS, _LOOK_AROUND_SECONDS = 0.15, 2.0

_GRADINGS = sa.select(
    *(gradings.c[name] for name in ("id", "entry", "purpose", "job")),
    *(entries.c[name] for name in ("problem", "mode", "received", "file_name", "sha256")),
    users.c.name.label("user"),
).select_from(gradings.join(entries).join(users))
_ANY_NEW = sa.select(gradings.c.id).where(gradings.c.state == "new").limit(1)
log = logging.getLogger(__name__)


class Dispatcher:
    """`run` belongs to one thread of the contest's one server. Any thread may call the rest."""

    def __init__(self, contest: Contest, queue: Queue, local_type: str) -> None:
        self._contest, self._queue, self._local_type = contest, queue, local_type
        self.trouble: str | None = None
        """Why entries are not moving, for organisers."""
        self._next_reload = self._next_look = self._next_collection = 0.0

    @property
    def device_type(self) -> str:
        return self._contest.config.device_type or self._local_type

    def status(self, entry: ContestEntry) -> JobStatus | None:
        """The queue's word on an entry that has not ended, if it has the entry and answers."""
        if entry.state == "waiting" and not self.trouble:
            with contextlib.suppress(GraderError):
                return self._queue.status(entry.job)
        return None

    def run(self, stop: threading.Event) -> None:
        recovered = False
        while not stop.wait(1.0 if self.trouble else _POLL_SECONDS):
            try:
                self._reload()
                self._note_workers()
                if not recovered:
                    self._resend_lost()
                self._withdraw()
                self._collect()
                self._send()
                recovered, self.trouble = True, None
            except Exception as error:
                if str(error) != self.trouble:
                    log.error("%s Entries are kept meanwhile.", error, exc_info=not isinstance(error, GraderError))
                recovered, self.trouble = False, str(error)
        with contextlib.suppress(GraderError):
            note_workers(self._contest, None)

    def _reload(self) -> None:
        if (started := time.monotonic()) < self._next_reload:
            return
        known = self._contest.config_error
        self._contest.reload()
        if self._contest.config_error not in (known, None):
            log.error("%s The earlier settings hold until this is mended.", self._contest.config_error)
        # It reads every problem's files, so a contest of hundreds does it less often.
        self._next_reload = started + max(_LOOK_AROUND_SECONDS, 20 * (time.monotonic() - started))

    def _note_workers(self) -> None:
        if time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_AROUND_SECONDS
        kind, workers = self.device_type.lower(), self._queue.workers()
        ours = [each for each in workers if kind in map(str.lower, (each.device_type, each.model, each.card))]
        note_workers(self._contest, ours)

    def _jobs_in(self, state: str) -> dict[str, int]:
        with self._contest.reading() as connection:
            rows = connection.execute(sa.select(gradings.c.job, gradings.c.id).where(gradings.c.state == state))
            return {row.job: row.id for row in rows}

    def _move(self, ids: list[int], old: str, new: str) -> None:
        if ids:
            with self._contest.writing() as connection:
                update = gradings.update().where(gradings.c.id == sa.bindparam("grading"), gradings.c.state == old)
                connection.execute(update.values(state=new), [{"grading": each} for each in ids])

    def _resend_lost(self) -> None:
        queued = self._jobs_in("queued")
        self._move([queued[job] for job in self._queue.unknown(queued)], "queued", "new")

    def _withdraw(self) -> None:
        if cancelling := self._jobs_in("cancelling"):
            for job in cancelling.keys() - self._queue.unknown(cancelling):
                self._queue.cancel(job)
            self._move(list(cancelling.values()), "cancelling", "cancelled")

    def _send(self) -> None:
        with self._contest.reading() as connection:
            if connection.scalar(_ANY_NEW) is None:
                return
            known = versions(self._contest, connection)
            opened = {name: open_version(self._contest, name, each) for name, each in known.items() if each.sha256}
            listed = {name: each for name, each in opened.items() if each}
            ready = entries.c.problem.in_(list(listed))
            new = _GRADINGS.where(gradings.c.state == "new", ready).order_by(gradings.c.id).limit(_AT_ONCE)
            regrades = sa.select(sa.func.count()).where(gradings.c.state == "queued", gradings.c.purpose == "regrade")
            full = connection.execute(regrades).scalar_one() >= _REGRADES_QUEUED
            purposes = [each for each in _PRIORITIES if not (full and each == "regrade")]
            rows = [row for each in purposes for row in connection.execute(new.where(gradings.c.purpose == each))]
        for row in rows:
            try:
                self._submit(row, listed[row.problem], known[row.problem])
            except UsageError as error:
                if self._queue.unknown([row.job]):  # Else it was sent before a crash, under settings since changed.
                    self._fail(row, f"The entry could not be queued. {error}")
        self._move([row.id for row in rows], "new", "queued")

    def _submit(self, row: AnyRow, listed: Listed, version: Version) -> None:
        self._queue.submit(
            submission_of(self._contest, row.entry),
            listed.name,
            _options(row, () if row.mode == "ranked" else self._cases(listed, row.mode)),
            device_type=(row.purpose == "final" and version.final_card) or self.device_type,
            priority=_PRIORITIES[row.purpose],
            case_args=listed.case_args,
            problem_sha256=version.sha256,
        )

    def _cases(self, listed: Listed, mode: str) -> tuple[str, ...]:
        """What is not ranked leaves out the hidden cases, or it would be a free way to probe them."""
        cases = listed.problem.cases
        if not any(case.hidden for case in cases):
            return ()
        shown = [case for case in cases if not case.hidden]
        quick = [case for case in shown if not (case.large and mode == "test" and self.device_type.lower() == "cpu")]
        return tuple(glob.escape(case.name) for case in quick or shown)

    def _collect(self) -> None:
        if (started := time.monotonic()) < self._next_collection:
            return
        queued = self._jobs_in("queued")
        ended = [queued[job] for job in self._queue.ended(queued)[:_AT_ONCE]]
        # Asking after a long queue takes a while, and must leave the site most of the time.
        self._next_collection = started + min(10 * (time.monotonic() - started), _LOOK_AROUND_SECONDS)
        with self._contest.reading() as connection:
            rows = connection.execute(_GRADINGS.where(gradings.c.id.in_(ended))).all() if ended else []
        for row in rows:
            try:
                self._keep(row, self._queue.status(row.job).record)
            except Unreachable:
                raise
            except GraderError as error:
                log.error("Entry %s has no result that can be trusted. %s", row.entry, error)
                self._fail(row, f"The worker's record cannot be trusted, so tell the organiser. {error}")

    def _keep(self, row: AnyRow, record: bytes | None) -> None:
        if record is None:  # The queue has it as cancelled, and the contest does not: as after a restore.
            with self._contest.writing() as connection:
                grading_rules.send_again(connection, row.id, row.purpose, row.entry)
            return
        result, signer = self._open(record)
        if (result.options.job, result.submission.sha256) != (row.job, row.sha256):
            raise VerificationError("It is about another entry.")
        with self._contest.writing() as connection:
            opened = connection.scalar(sa.select(problems.c.sha256).where(problems.c.name == row.problem))
            if result.problem.sha256 in (opened, NO_DIGEST):
                grading_rules.finish(connection, row.id, record, result, signer)
            else:  # A regrade came just as it was being sent.
                grading_rules.send_again(connection, row.id, row.purpose, row.entry)

    def _open(self, record: bytes) -> tuple[Result, str]:
        """The result, and the ID of the key that signed it."""
        for signer, key in self._contest.config.keys.items():
            with contextlib.suppress(VerificationError):
                return open_record(record, {signer: key}, samples=False, or_profile=True), signer
        raise VerificationError("Neither the contest's key nor any in worker_keys signed it.")

    def _fail(self, row: AnyRow, message: str) -> None:
        result = ungraded_result(
            Verdict.GRADER_ERROR,
            message,
            submission=SubmissionInfo(name=row.file_name, sha256=row.sha256),
            problem=row.problem,
            options=_options(row),
            host=Host(),
        )
        key = self._contest.private_key
        with self._contest.writing() as connection:
            grading_rules.finish(connection, row.id, sign_result(result, key), result, key_id(key.public_key()))


def _options(row: AnyRow, cases: tuple[str, ...] = ()) -> Options:
    """Nothing but the mode is the contestant's choice."""
    options = Options(cases=cases, user=row.user, job=row.job, received=times.iso(row.received))
    return (
        replace(options, precision=_BENCHMARK_PRECISION) if row.mode == "benchmark" else replace(options, mode=row.mode)
    )
