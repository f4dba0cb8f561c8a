"""A worker: DBOS feeds it jobs on threads, while the main thread beats and looks after dead workers' jobs."""

import contextlib
import logging
import threading
import time
from dataclasses import dataclass, field

from dbos import DBOS, DBOSPortableJSONSerializer, Queue, WorkflowSerializationFormat
from dbos import error as dbos_errors

from grader.core.result import Progress
from grader.errors import Cancelled, GraderError
from grader.grading.phases import Observer
from grader.queue.database import OPEN, Unreachable
from grader.queue.job import APPLICATION, WORKFLOW, WORKFLOW_VERSION, route, workflow_id
from grader.queue.runner import Runner

LEASE_SECONDS = 10.0
"""A worker that has been silent for this long is presumed dead."""
_BEATS_PER_LEASE = 10
_POLL_SECONDS = 0.1
_REPORT_SECONDS = 0.3
_CANCEL_SECONDS = 20.0

log = logging.getLogger(__name__)


@dataclass
class _Held:
    """What the main thread shares with the thread that grades a job, which so never waits for the database."""

    cancel: threading.Event = field(default_factory=threading.Event)
    step: Progress | None = None
    reported: Progress | None = None

    def advance(self, step: Progress) -> None:
        self.step = step


def _is_no_cancelling(record: logging.LogRecord) -> bool:
    """DBOS logs a traceback for a job that was cancelled just as it was handed over."""
    return not (record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSAwaitedWorkflowCancelledError))


class Worker:
    """One to a process, which must end with `os._exit` once `run` has: DBOS cannot let go of a job in any other way.

    To DBOS a job that returns or raises is over. So one that has no record yet does neither: its thread stays blocked,
    which also keeps further jobs away, and the other workers recover it just as they would from a dead worker.
    """

    def __init__(self, runner: Runner, ahead: int) -> None:
        """It holds 1 + `ahead` jobs: they build meanwhile, or share the card if the pool lets them."""
        self._runner, self._ledger, self._stop = runner, runner.ledger, runner.stop
        self._database, self._name = self._ledger.database, self._ledger.worker
        kind, model, card = self._ledger.device_type, self._ledger.model, self._ledger.card
        # Jobs for one card run strictly in order, so that a caller can interleave them.
        self._routes = {route(kind): 1 + ahead, route(model): 1 + ahead, route(card): 1}
        # On a CPU a build would disturb the timing, so the others only lie ready.
        self._slots = threading.Semaphore(1 + ahead if runner.lineup else 1)
        self._lines: dict[str, Queue] = {}
        self._held: dict[str, _Held] = {}
        self._failure: Exception | None = None
        self._first_leases: dict[str, float] = {}

    def run(self, *, drain: bool) -> None:
        """Work until `stop` is set or, with `drain`, nothing is left. Raises `GraderError` if the device fails."""
        self._ledger.beat(LEASE_SECONDS)
        try:
            self._launch()
            log.info("Worker %s is ready for %s jobs.", self._name, self._ledger.device_type)
            self._watch(drain)
        finally:
            self._stop.set()
            self._abandon_jobs()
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

        # The ledger counts deaths itself, since DBOS would count clean stops too, and would end a job with no record.
        @DBOS.workflow(
            name=WORKFLOW, max_recovery_attempts=None, serialization_type=WorkflowSerializationFormat.PORTABLE
        )
        def grade_job(job_id: str) -> None:
            if not self._run_job(job_id):
                threading.Event().wait()

        DBOS.logger.addFilter(_is_no_cancelling)
        DBOS.listen_queues(list(self._routes))
        with self._database.explaining():
            DBOS.launch()
            for name, most in self._routes.items():
                share = self._ledger.fair_share(name, most)
                self._lines[name] = DBOS.register_queue(
                    name, worker_concurrency=share, polling_interval_sec=_POLL_SECONDS
                )

    def _share_out(self) -> None:
        """DBOS hands a worker all the jobs that it may hold, while others idle. So that number follows the load."""
        for name, most in self._routes.items():
            if most > 1 and (share := self._ledger.fair_share(name, most)) != self._lines[name].worker_concurrency:
                self._lines[name].set_worker_concurrency(share)

    def _run_job(self, job_id: str) -> bool:
        with self._slots:
            held = self._held[job_id] = _Held()
            try:
                if self._stop.is_set():
                    return False
                self._runner.run_until_recorded(job_id, Observer(held.advance, held.cancel))
            except Exception as error:
                if not isinstance(error, Cancelled) and not self._stop.is_set():
                    self._failure = error
                self._stop.set()
                return False
            finally:
                self._held.pop(job_id, None)
        return True

    def _abandon_jobs(self) -> None:
        deadline = time.monotonic() + _CANCEL_SECONDS
        while self._held and time.monotonic() < deadline:
            for held in list(self._held.values()):
                held.cancel.set()
            time.sleep(0.02)

    def _pass_on_news(self) -> None:
        """Progress goes to the queue, and cancellings come from it."""
        if not (holding := dict(self._held)):
            return
        for job_id in self._ledger.in_state(list(holding), "cancelled"):
            holding[job_id].cancel.set()
        for job_id, held in holding.items():
            if (step := held.step) and step != held.reported:
                self._ledger.report(job_id, step)
                held.reported = step

    def _watch(self, drain: bool) -> None:
        next_beat = next_news = 0.0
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
                    if time.monotonic() >= next_news:
                        next_news = time.monotonic() + _REPORT_SECONDS
                        self._pass_on_news()
                        self._share_out()
                    if drain and not outage and self._drained():
                        return
            except Unreachable as error:
                if not outage:
                    log.warning("%s The worker will keep trying.", error)
                outage = True
            time.sleep(_POLL_SECONDS)  # Not stop.wait: a signal handler sets stop, and would find its lock held.

    def _recover(self) -> None:
        """Put the jobs of dead workers back in the queue, at their old place.

        Only DBOS knows whom it has handed a job to: a worker may die before it marks the ticket.
        """
        handed = self._database.dbos.list_workflows(
            queue_name=list(self._routes),
            app_version=WORKFLOW_VERSION,
            status="PENDING",
            load_input=False,
            load_output=False,
        )
        if dead := sorted({each.executor_id for each in handed if each.executor_id} - self._ledger.leases().keys()):
            recovered = [each.workflow_id.removeprefix(workflow_id("")) for each in DBOS.recover_workflows(dead)]
            for job_id in self._ledger.in_state(recovered, *OPEN):
                log.warning("Job %r has lost its worker, and waits again.", job_id)

    def _drained(self) -> bool:
        """Nothing waits, and each worker that holds a job has shown that it is alive by renewing its lease."""
        leases = self._ledger.leases()
        if self._held or self._ledger.has_open_job(self._routes, unless_held_by=leases):
            self._first_leases.clear()
            return False
        self._first_leases = leases | self._first_leases
        renewed = {worker for worker, end in leases.items() if end > self._first_leases[worker]} - {self._name}
        return not self._ledger.has_open_job(self._routes, unless_held_by=renewed)
