"""The submitter's side: add a job, and ask what became of it."""

import dataclasses
import os
import time
import uuid
from dataclasses import dataclass, field
from typing import Literal, Self

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from sqlalchemy.dialects import postgresql, sqlite

from grader.core.options import Options
from grader.core.result import Result
from grader.core.submission import Submission
from grader.errors import GraderError, UsageError, VerificationError
from grader.queue.address import parse_address
from grader.queue.database import Database, jobs, workers
from grader.queue.job import WORKFLOW, WORKFLOW_VERSION, Job, decode_job, encode_job, route
from grader.records.keys import key_id
from grader.records.record import open_record

_POLL_SECONDS = 0.2


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    job: str
    state: Literal["waiting", "running", "finished"]
    device_type: str
    workers: int
    """How many workers of that type are alive."""
    record: bytes | None = field(default=None, repr=False)
    """The signed record, once finished."""
    result: Result | None = None
    """What the record says, on the database's word. `verify_record` checks who signed it."""


class Queue:
    """A connection to a queue, which threads may share. With `create`, an empty database becomes a queue."""

    def __init__(self, url: str, *, create: bool = True) -> None:
        self._database = Database(parse_address(url), create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def submit(
        self,
        submission: Submission | str | os.PathLike[str],
        problem: str,
        options: Options | None = None,
        *,
        device_type: str,
    ) -> str:
        """Add a job and return its ID, which is `options.job` if that is set.

        The same request under the same ID again changes nothing. Another request under that ID raises `UsageError`.
        """
        options = options or Options()
        job_id = options.job or uuid.uuid4().hex
        job = Job(
            submission=submission if isinstance(submission, Submission) else Submission.from_path(submission),
            problem=problem,
            device_type=device_type,
            options=dataclasses.replace(options, job=job_id),
        )
        earlier = self._add(job_id, job)
        if earlier is not None and (differences := decode_job(earlier).differences(job)):
            raise UsageError(
                f"The job {job_id!r} exists already, with a different {' and '.join(differences)}. Choose another ID."
            )
        return job_id

    def status(self, job: str) -> JobStatus:
        """Raises `UsageError` if there is no such job."""
        Options(job=job)
        alive = sa.select(workers.c.id).where(
            workers.c.expires > self._database.now,
            sa.func.lower(workers.c.device_type) == sa.func.lower(jobs.c.device_type),
        )
        query = sa.select(
            jobs.c.device_type,
            jobs.c.record,
            jobs.c.signer,
            alive.where(workers.c.id == jobs.c.worker).exists().label("held"),
            alive.with_only_columns(sa.func.count(workers.c.id)).scalar_subquery().label("workers"),
        ).where(jobs.c.id == job)
        with self._database.transaction() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise UsageError(f"The queue at {self._database.address.name} has no job {job!r}.")
        status = JobStatus(
            job=job, state="running" if row.held else "waiting", device_type=row.device_type, workers=row.workers
        )
        if row.record is None:
            return status
        signer = Ed25519PublicKey.from_public_bytes(row.signer)
        try:
            result = open_record(row.record, {key_id(signer): signer})
        except VerificationError as error:
            raise GraderError(f"The queue's record of job {job!r} cannot be read. {error}") from None
        return dataclasses.replace(status, state="finished", record=row.record, result=result)

    def wait(self, job: str, timeout: float | None = None) -> JobStatus:
        """The job's status once it has finished or `timeout` seconds have passed, whichever is first."""
        started = time.monotonic()
        while (status := self.status(job)).state != "finished":
            if timeout is not None and not time.monotonic() - started < timeout:
                break
            time.sleep(_POLL_SECONDS)
        return status

    def _add(self, job_id: str, job: Job) -> bytes | None:
        """Store and enqueue the job in one transaction, or return the payload that has its ID already."""
        from dbos import EnqueueOptions, WorkflowSerializationFormat

        dbos = self._database.dbos
        enqueue: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": f"job:{job_id}",
            "queue_name": route(job.device_type),
            "app_version": WORKFLOW_VERSION,
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
        }
        insert = sqlite.insert(jobs) if self._database.address.file else postgresql.insert(jobs)
        insert = insert.values(id=job_id, device_type=job.device_type, payload=encode_job(job))
        with self._database.transaction() as connection:
            if connection.scalar(insert.on_conflict_do_nothing().returning(jobs.c.id)) is None:
                return bytes(connection.execute(sa.select(jobs.c.payload).where(jobs.c.id == job_id)).scalar_one())
            dbos.enqueue_in_transaction(connection, enqueue, job_id)
        return None
