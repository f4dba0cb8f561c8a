"""The submitter's side: add a job, and ask what became of it."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import time
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

import msgspec
import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.refusals import Conflict, NotFound, TooMany
from grader.core.result import Progress, Result
from grader.core.submission import Submission
from grader.core.values import has_type
from grader.errors import GraderError, UsageError, VerificationError
from grader.formats.find import load_problem
from grader.formats.parcel import Parcel
from grader.queue import storage, turns
from grader.queue.address import parse_address
from grader.queue.database import OPEN, Database, Unreachable, jobs, tickets, workers
from grader.queue.job import (
    WORKFLOW,
    WORKFLOW_VERSION,
    QueuedJob,
    decode_job,
    encode_job,
    name_for_a_job,
    route,
    workflow_id,
)
from grader.queue.outage import Patience
from grader.records.keys import key_id
from grader.records.record import open_record

if TYPE_CHECKING:
    from dbos import EnqueueOptions

_POLL_SECONDS = 0.2
_IDS_PER_QUERY = 1000


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    job: str
    state: Literal["waiting", "running", "finished", "cancelled"]
    device_type: str
    workers: int
    """How many workers of that type are alive."""
    place: int | None = None
    """While it waits: 1 if it is next. A job of a higher priority, or of a user whose turn it is, may still pass it."""
    progress: Progress | None = None
    """While it runs."""
    record: bytes | None = field(default=None, repr=False)
    """The signed record, once finished. What a profile leaves here does not verify as one."""
    result: Result | None = None
    """What the record says, on the database's word. `verify_record` checks who signed it."""


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    """A job's device type may be any of `device_type`, `model` and `card`."""

    name: str
    device_type: str
    model: str
    card: str
    jobs: tuple[str, ...]
    """Those that it holds."""


class Queue:
    """A connection to a queue, which threads may share. With `create`, an empty database becomes a queue.

    With `patient`, the database may be away at first: then each use tries it again.
    """

    def __init__(self, url: str, *, create: bool = True, patient: bool = False) -> None:
        self._connect = functools.partial(Database, parse_address(url), create=create)
        self._connected: Database | None = None
        with contextlib.suppress(*[Unreachable] * patient):
            self._connected = self._connect()

    @property
    def _database(self) -> Database:
        self._connected = self._connected or self._connect()
        return self._connected

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connected:
            self._connected.close()

    def submit(
        self,
        submission: Submission | str | os.PathLike[str],
        problem: str | Problem | Mapping[str, str] | os.PathLike[str],
        options: Options | None = None,
        *,
        device_type: str,
        priority: turns.Priority = "normal",
        case_args: Sequence[str] = (),
        kernel: str | None = None,
        problem_sha256: str | None = None,
    ) -> str:
        """Add a job and return its ID, which is `options.job` if that is set.

        The same request under the same ID again changes nothing. Another request under that ID raises `UsageError`.
        Within a priority, users take turns. With `problem_sha256`, only that version of the problem will do.
        A `Problem` stands for its name and that digest.

        `{"source": TEXT}`, the `Path` of a problem, or a `Problem` loaded from source travels with the job.
        """
        if not has_type(case_args, list[str]):
            raise UsageError("The case arguments must be a list of KEY=VALUE.")
        parcel = None
        if isinstance(problem, Mapping | os.PathLike):
            brought = load_problem(problem, case_args=case_args, kernel=kernel)
            parcel, problem = Parcel.of(brought), name_for_a_job(brought.name)
        elif isinstance(problem, Problem):
            parcel, problem_sha256 = Parcel.of(problem) if problem.foreign else None, problem_sha256 or problem.sha256
            problem = name_for_a_job(problem.name) if parcel else problem.name
        options = options or Options()
        for name, value, kind, words in (
            ("submission", submission, Submission | str | os.PathLike, "a Submission or a path"),
            ("problem", problem, str, "a Problem, a source, a Path or a name"),
            ("options", options, Options, "an Options"),
            ("device type", device_type, str, "text"),
            ("kernel", kernel, str | None, "text"),
            ("problem's digest", problem_sha256, str | None, "text"),
        ):
            if not isinstance(value, kind):
                raise UsageError(f"The {name} must be {words}, not {type(value).__name__}.")
        job_id = options.job or uuid.uuid4().hex
        job = QueuedJob(
            submission=submission if isinstance(submission, Submission) else Submission.from_path(submission),
            problem=problem,
            device_type=device_type,
            options=dataclasses.replace(options, job=job_id),
            case_args=tuple(case_args),
            kernel=kernel,
            problem_sha256=problem_sha256,
            parcel=parcel.digest if parcel else None,
        )
        self.add(job, priority, parcel)
        return job_id

    def add(
        self,
        job: QueuedJob,
        priority: turns.Priority,
        parcel: Parcel | None,
        *,
        keep: float | None = None,
        max_waiting: int | None = None,
        label: str | None = None,
    ) -> None:
        """Stores and enqueues it in one transaction. `sweep` forgets it `keep` seconds after its end.

        Raises `Conflict` if another request has its ID, and `TooMany` if `max_waiting` jobs wait in its line.
        """
        job_id, line, owner = str(job.options.job), route(job.device_type), job.options.user or ""
        insert = self._database.insert(jobs).values(id=job_id, device_type=job.device_type, payload=encode_job(job))
        waiting = sa.select(sa.func.count()).where(tickets.c.state == "waiting", tickets.c.route == line)
        dbos = self._database.dbos
        with self._database.transaction() as connection:
            if connection.scalar(insert.on_conflict_do_nothing().returning(jobs.c.id)) is None:
                earlier = connection.execute(sa.select(jobs.c.payload).where(jobs.c.id == job_id)).scalar_one()
                if other := " and ".join(decode_job(earlier).differences(job)):
                    raise Conflict(f"The job {job_id!r} exists already, with a different {other}. Choose another ID.")
                return
            if max_waiting is not None and connection.execute(waiting).scalar_one() >= max_waiting:
                raise TooMany(f"The queue is full: {max_waiting} jobs are waiting. Try again soon.", retry_seconds=2)
            if parcel:
                storage.store_parcel(self._database, connection, parcel, keep)
            turn = turns.next_turn(connection, line, owner, priority)
            ticket = {"job": job_id, "route": line, "owner": owner, "turn": turn, "state": "waiting"}
            connection.execute(tickets.insert(), ticket | {"parcel": job.parcel, "label": label, "keep": keep})
            dbos.enqueue_in_transaction(connection, _enqueue_options(job_id, line, turn), job_id)

    def store(self, parcel: Parcel, keep: float) -> None:
        """For jobs to come."""
        with self._database.transaction() as connection:
            storage.store_parcel(self._database, connection, parcel, keep)

    def parcel(self, digest: str) -> Parcel:
        return storage.fetch_parcel(self._database, digest)

    def sweep(self) -> None:
        storage.sweep(self._database)

    def last_with_label(self, label: str) -> str | None:
        query = sa.select(tickets.c.job).where(tickets.c.label == label).order_by(tickets.c.number.desc())
        with self._database.transaction() as connection:
            job: str | None = connection.scalar(query.limit(1))
            return job

    def count_open(self) -> dict[str, int]:
        """By state."""
        query = sa.select(tickets.c.state, sa.func.count()).where(tickets.c.state.in_(OPEN)).group_by(tickets.c.state)
        with self._database.transaction() as connection:
            return dict.fromkeys(OPEN, 0) | dict(connection.execute(query).tuples().all())

    def status(self, job: str) -> JobStatus:
        """Raises `UsageError` if there is no such job."""
        Options(job=job)
        names = [sa.func.lower(name) for name in (workers.c.device_type, workers.c.model, workers.c.card)]
        alive = sa.select(workers.c.id).where(
            workers.c.expires > self._database.now, sa.func.lower(jobs.c.device_type).in_(names)
        )
        query = sa.select(
            jobs.c.device_type,
            jobs.c.record,
            jobs.c.signer,
            tickets,
            alive.where(workers.c.id == jobs.c.worker).exists().label("held"),
            alive.with_only_columns(sa.func.count(workers.c.id)).scalar_subquery().label("workers"),
        ).where(jobs.c.id == job, tickets.c.job == jobs.c.id)
        with self._database.transaction() as connection:
            if (row := connection.execute(query).first()) is None:
                raise _no_job(job)
            status = JobStatus(job=job, state=row.state, device_type=row.device_type, workers=row.workers)
            if row.state == "waiting" or (row.state == "running" and not row.held):
                place = turns.place(connection, row.route, row.turn, row.number)
                return dataclasses.replace(status, state="waiting", place=place)
        if row.state != "finished":
            progress = msgspec.json.decode(row.progress, type=Progress) if row.progress else None
            return dataclasses.replace(status, progress=progress)
        signer = Ed25519PublicKey.from_public_bytes(row.signer)
        try:
            result = open_record(row.record, {key_id(signer): signer}, or_profile=True)
        except VerificationError as error:
            raise GraderError(f"The queue's record of job {job!r} cannot be read. {error}") from None
        return dataclasses.replace(status, record=row.record, result=result)

    def wait(self, job: str, timeout: float | None = None) -> JobStatus:
        """The job's status once it has ended or `timeout` seconds have passed, whichever is first.

        Raises `Unreachable` only if the database stays away for a minute, or until the timeout.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            left = deadline - time.monotonic()
            status = Patience(left).call(self.status, job)
            if status.state not in OPEN or not left > 0:
                return status
            time.sleep(_POLL_SECONDS)

    def ended(self, jobs: Iterable[str]) -> list[str]:
        """Those of `jobs` that are finished or cancelled. Far cheaper than asking for each one's status."""
        return self._among(jobs, tickets.c.state.not_in(OPEN))

    def unknown(self, jobs: Collection[str]) -> set[str]:
        """Those of `jobs` that this queue was never given."""
        return set(jobs).difference(self._among(jobs, sa.true()))

    def cancel(self, job: str) -> bool:
        """Withdraw a job, which then never gets a record, and stop its grading. False if it had finished."""
        Options(job=job)
        expires = self._database.now + tickets.c.keep
        # Its turn goes back to its user.
        withdraw = tickets.update().values(state="cancelled", turn=0, progress=None, expires=expires)
        query = sa.select(tickets.c.state).where(tickets.c.job == job)
        with self._database.transaction() as connection:
            before = connection.scalar(query)
            connection.execute(withdraw.where(tickets.c.job == job, tickets.c.state.in_(OPEN)))
            after = connection.scalar(query)
        if before is None:
            raise _no_job(job)
        if (before, after) == ("waiting", "cancelled"):  # A running job is ended by its worker, which reads the ticket.
            with self._database.explaining():
                self._database.dbos.cancel_workflow(workflow_id(job))
        return bool(after == "cancelled")

    def workers(self) -> list[WorkerStatus]:
        """Those that are alive."""
        running = sa.select(jobs.c.id, jobs.c.worker).where(tickets.c.job == jobs.c.id, tickets.c.state == "running")
        alive = sa.select(workers).where(workers.c.expires > self._database.now).order_by(workers.c.id)
        with self._database.transaction() as connection:
            held, rows = connection.execute(running).all(), connection.execute(alive).all()
        return [
            WorkerStatus(
                name=row.id,
                device_type=row.device_type,
                model=row.model,
                card=row.card,
                jobs=tuple(job for job, worker in held if worker == row.id),
            )
            for row in rows
        ]

    def _among(self, jobs: Iterable[str], condition: sa.ColumnElement[bool]) -> list[str]:
        remaining = iter(jobs)
        found: list[str] = []
        with self._database.transaction() as connection:
            while some := list(itertools.islice(remaining, _IDS_PER_QUERY)):
                found += connection.scalars(sa.select(tickets.c.job).where(tickets.c.job.in_(some), condition))
        return found


def _no_job(job: str) -> UsageError:
    """A server passes this on to its callers, so it leaves out where the queue is."""
    return NotFound(f"The queue has no job {job!r}.")


def _enqueue_options(job: str, line: str, turn: int) -> "EnqueueOptions":
    from dbos import WorkflowSerializationFormat

    return {
        "workflow_name": WORKFLOW,
        "workflow_id": workflow_id(job),
        "queue_name": line,
        "priority": turn,
        "app_version": WORKFLOW_VERSION,
        "serialization_type": WorkflowSerializationFormat.PORTABLE,
    }
