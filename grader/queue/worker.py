"""A worker: DBOS feeds it jobs on one thread, while the main thread beats and looks after dead workers' jobs."""

import contextlib
import logging
import os
import secrets
import socket
import threading
import time

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowSerializationFormat, WorkflowStatus

from grader.errors import Cancelled, GraderError
from grader.queue.database import Database, Unreachable
from grader.queue.job import APPLICATION, WORKFLOW, WORKFLOW_VERSION, route
from grader.queue.ledger import Ledger
from grader.queue.retries import Retries
from grader.queue.runner import Runner

LEASE_SECONDS = 10.0
"""A worker that has been silent for this long is presumed dead."""
_BEATS_PER_LEASE = 10
_POLL_SECONDS = 0.1
_CANCEL_SECONDS = 20.0

log = logging.getLogger(__name__)


class Worker:
    """One to a process, which must end with `os._exit` once `run` has: DBOS cannot let go of a job in any other way.

    To DBOS a job that returns or raises is over. So one that has no record yet does neither: its thread stays blocked,
    which also keeps further jobs away, and the other workers recover it just as they would from a dead worker.
    """

    def __init__(self, database: Database, runner: Runner, stop: threading.Event) -> None:
        self._database = database
        self._name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        self._device_type = runner.host.device_type
        self._route = route(self._device_type)
        self._ledger = Ledger(database, self._name, self._device_type)
        self._retries = Retries(self._ledger, runner, stop)
        self._stop = stop
        self._busy = threading.Lock()
        self._failure: Exception | None = None
        self._first_leases: dict[str, float] = {}

    def run(self, *, drain: bool) -> None:
        """Work until `stop` is set or, with `drain`, nothing is left. Raises `GraderError` if the device fails."""
        self._ledger.beat(LEASE_SECONDS)
        try:
            self._launch()
            log.info("Worker %s is ready for %s jobs.", self._name, self._device_type)
            self._watch(drain)
        finally:
            self._stop.set()
            self._busy.acquire(timeout=_CANCEL_SECONDS)
            with contextlib.suppress(Unreachable):  # The lease then runs out instead.
                self._ledger.leave()
        if self._failure:
            raise GraderError(f"The worker cannot go on, and has left its work to others. {self._failure}")

    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._database.address.secret_url,
                "application_version": WORKFLOW_VERSION,
                "executor_id": self._name,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 5,
                "log_level": "ERROR",
            }
        )

        # `Retries` counts deaths itself, since DBOS would count clean stops too, and would end a job with no record.
        @DBOS.workflow(
            name=WORKFLOW, max_recovery_attempts=None, serialization_type=WorkflowSerializationFormat.PORTABLE
        )
        def grade_job(job_id: str) -> None:
            if not self._run_job(job_id):
                threading.Event().wait()

        DBOS.listen_queues([self._route])
        with self._database.explaining():
            DBOS.launch()
            DBOS.register_queue(self._route, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)

    def _run_job(self, job_id: str) -> bool:
        with self._busy:
            if self._stop.is_set():
                return False
            try:
                self._retries.run_until_recorded(job_id)
            except Exception as error:
                if not isinstance(error, Cancelled) and not self._stop.is_set():
                    self._failure = error
                self._stop.set()
                return False
        return True

    def _watch(self, drain: bool) -> None:
        next_beat = 0.0
        outage = False
        calm_after = 0.0
        while not self._stop.is_set():
            try:
                with self._database.explaining():
                    if time.monotonic() >= next_beat:
                        next_beat = time.monotonic() + LEASE_SECONDS / _BEATS_PER_LEASE
                        self._ledger.beat(LEASE_SECONDS)
                        if outage:  # The others could not beat either: give them time to.
                            log.info("The queue answers again.")
                            outage, calm_after = False, time.monotonic() + LEASE_SECONDS / 2
                        if time.monotonic() >= calm_after:
                            self._recover()
                    if drain and not outage and self._drained():
                        return
            except Unreachable as error:
                if not outage:
                    log.warning("%s The worker will keep trying.", error)
                outage = True
            time.sleep(_POLL_SECONDS)  # Not stop.wait: a signal handler sets stop, and would find its lock held.

    def _recover(self) -> None:
        """Put the jobs of dead workers back in the queue, at their old place."""
        holders = {job.executor_id for job in self._jobs("PENDING") if job.executor_id}
        if dead := sorted(holders - self._ledger.leases().keys()):
            for job in DBOS.recover_workflows(dead):
                log.warning("Job %r has lost its worker, and waits again.", job.workflow_id.removeprefix("job:"))

    def _drained(self) -> bool:
        """Nothing waits, and each worker that holds a job has shown that it is alive by renewing its lease."""
        if self._busy.locked() or self._jobs("ENQUEUED", limit=1):
            self._first_leases.clear()
            return False
        unfinished = self._jobs("ENQUEUED", "PENDING")
        leases = self._ledger.leases()
        self._first_leases = leases | self._first_leases
        renewed = {worker for worker, end in leases.items() if end > self._first_leases[worker]} - {self._name}
        return all(job.status == "PENDING" and job.executor_id in renewed for job in unfinished)

    def _jobs(self, *states: str, limit: int | None = None) -> list[WorkflowStatus]:
        return self._database.dbos.list_workflows(
            queue_name=self._route,
            app_version=WORKFLOW_VERSION,
            status=list(states),
            limit=limit,
            load_input=False,
            load_output=False,
        )
