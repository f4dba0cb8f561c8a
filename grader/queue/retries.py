"""Sees one job through to its record: what is retried, how often, and when to give up."""

import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from grader.core.result import Verdict
from grader.errors import Cancelled, UsageError
from grader.grading.engine import Observer
from grader.queue.database import Unreachable
from grader.queue.job import decode_job
from grader.queue.ledger import Ledger, Taken
from grader.queue.runner import Outcome, Runner

MAX_FAULTS = 3
"""A job that ends in grader_error is graded again, up to this many times in all. The last one is reported."""
MAX_LOSSES = 5
"""After this many workers have died holding a job, it is taken to be the cause."""
_RETRY_SECONDS = 1.0

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Retries:
    ledger: Ledger
    runner: Runner
    stop: threading.Event
    _suspects: threading.Lock = field(default_factory=threading.Lock)
    """Jobs that lost a worker run one at a time, so that one which kills workers is not blamed on its neighbour too."""

    def run_until_recorded(self, job_id: str, observer: Observer) -> None:
        """Returns only when the job has ended. Raises `Cancelled` on stop, or `GraderError` for an unfit device."""
        try:
            suspect = self._despite_outages(self.ledger.lost_a_worker, job_id)
            with self._suspects if suspect else contextlib.nullcontext():
                while taken := self._despite_outages(self.ledger.take, job_id):
                    if self._try_once(job_id, taken, observer):
                        return
        except Exception as error:
            if isinstance(error, Cancelled) and not self.stop.is_set():
                log.info("Job %r was cancelled.", job_id)
                return
            self.ledger.hand_back(job_id)
            raise

    def _try_once(self, job_id: str, taken: Taken, observer: Observer) -> bool:
        try:
            job = decode_job(taken.payload)
        except UsageError as error:
            self._finish(job_id, self.runner.give_up(job_id, None, Verdict.GRADER_ERROR, str(error)))
            return True
        if taken.losses >= MAX_LOSSES:
            message = f"{taken.losses} workers died while grading this job, so it was not tried again."
            self._finish(job_id, self.runner.give_up(job_id, job, Verdict.GRADER_ERROR, message))
            return True

        outcome = self.runner.grade(job_id, job, observer)
        faulty = outcome.verdict is Verdict.GRADER_ERROR
        final = not faulty or taken.faults + 1 >= MAX_FAULTS
        if final:
            self._finish(job_id, outcome)
        else:
            log.warning("Job %r will be tried again after a grader_error: %r", job_id, outcome.message)
            self._despite_outages(self.ledger.count_faults, job_id, taken.faults + 1)
        if faulty:
            self.runner.check_device()
        return final

    def _finish(self, job_id: str, outcome: Outcome) -> None:
        if self._despite_outages(self.ledger.finish, job_id, outcome.record, self.runner.signer):
            log.info("Job %r: %s.", job_id, outcome.verdict)
        else:
            log.warning("Job %r has a record already, or is cancelled, so this one is dropped.", job_id)

    def _despite_outages(self, write: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Outlast a database outage, which the worker's heartbeat reports."""
        while True:
            try:
                return write(*args, **kwargs)
            except Unreachable:
                if self.stop.wait(_RETRY_SECONDS):
                    raise Cancelled("The worker is stopping.") from None
