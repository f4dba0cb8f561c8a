"""Sees one job from its ticket, through the pool, to its record."""

import contextlib
import dataclasses
import functools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Host, Result, SubmissionInfo, Verdict
from grader.errors import Cancelled, ProblemError, UsageError
from grader.formats.find import load_problem
from grader.grading import failures
from grader.grading.job import Job, Signed
from grader.grading.lineup import Lineup
from grader.grading.phases import Observer
from grader.grading.pool import Pool
from grader.grading.scoring import NO_DIGEST, ungraded_result
from grader.queue.job import WORKERS_CHOICES, QueuedJob, decode_job
from grader.queue.ledger import Ledger, Taken
from grader.queue.outage import Patience
from grader.queue.storage import fetch_parcel

Load = Callable[[QueuedJob], Problem]
"""The problem that a job names. Raises `UsageError` or `ProblemError` if the worker has none."""
_UNREADABLE = SubmissionInfo(name="unknown", sha256=NO_DIGEST)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """Grades on `options.device`, which has passed its check as `host`."""

    ledger: Ledger
    pool: Pool
    options: Options
    host: Host
    load: Load
    stop: threading.Event
    builders: threading.Semaphore
    lineup: Lineup | None
    """A GPU's, which gives its lanes to the jobs in hand as a batch would."""
    _suspects: threading.Lock = field(default_factory=threading.Lock)
    """Jobs that lost a worker run one at a time, so that one which kills workers is not blamed on its neighbour too."""

    def run_until_recorded(self, job_id: str, observer: Observer) -> None:
        """Returns only when the job has ended. Raises `Cancelled` on stop, or `GraderError` for an unfit device."""
        patience = Patience(stop=self.stop)
        try:
            with self._suspects if patience.call(self.ledger.lost_a_worker, job_id) else contextlib.nullcontext():
                if (taken := patience.call(self.ledger.take, job_id)) is None:
                    return
                signed = self._grade(job_id, taken, observer)
                self._require_running()
                if patience.call(self.ledger.finish, job_id, signed.record, self.pool.load_key().public_bytes_raw()):
                    log.info("Job %r: %s.", job_id, signed.result.verdict)
                else:
                    log.warning("Job %r has a record already, or is cancelled, so this one is dropped.", job_id)
        except Exception as error:
            if isinstance(error, Cancelled) and not self.stop.is_set():
                log.info("Job %r was cancelled.", job_id)
                return
            self.ledger.hand_back(job_id)
            raise

    def _grade(self, job_id: str, taken: Taken, observer: Observer) -> Signed:
        try:
            queued = decode_job(taken.payload)
        except UsageError as error:
            return self._refuse(job_id, None, Verdict.GRADER_ERROR, str(error))
        if reason := failures.reason_to_give_up(taken.faults, taken.losses):
            return self._refuse(job_id, queued, Verdict.GRADER_ERROR, reason)
        try:
            job = Job(queued.submission, self._problem(queued), self._options_for(job_id, queued), host=self.host)
        except Cancelled:
            raise
        except Exception as error:
            return self._refuse(job_id, queued, failures.remedy_for(error).verdict, failures.message_of(error))
        with self.builders:
            build = self.pool.build(job, observer)
        count = functools.partial(self._count, job_id)
        with self.lineup.device_for(job.problem.sha256) if self.lineup else contextlib.nullcontext():
            return self.pool.grade(job, observer, build, faults=taken.faults, on_fault=count)

    def _count(self, job_id: str, faults: int, result: Result) -> None:
        self._require_running()
        log.warning("Try %d of job %r ended in a grader_error: %r", faults, job_id, result.message)
        Patience(stop=self.stop).call(self.ledger.count_faults, job_id, faults)

    def _require_running(self) -> None:
        """A service manager that stops us signals the sandbox too. The job must not be blamed for that death."""
        Observer(cancel=self.stop).tick()

    def _refuse(self, job_id: str, queued: QueuedJob | None, verdict: Verdict, message: str) -> Signed:
        submission, problem = (queued.submission, queued.problem) if queued else (_UNREADABLE, "unknown")
        options = self._options_for(job_id, queued)
        return self.pool.sign(ungraded_result(verdict, message, submission, problem, options, self.host))

    def _problem(self, queued: QueuedJob) -> Problem:
        """The worker's own if it is the very version, and else the files that came with the job, which are foreign."""
        if queued.parcel is None:
            return _as_asked(self.load(queued), queued)
        if queued.problem_sha256:
            with contextlib.suppress(UsageError, ProblemError):
                return _as_asked(self.load(queued), queued)
        parcel = Patience(stop=self.stop).call(fetch_parcel, self.ledger.database, queued.parcel)
        return _as_asked(load_problem(parcel, case_args=queued.case_args, kernel=queued.kernel), queued)

    def _options_for(self, job_id: str, queued: QueuedJob | None) -> Options:
        ours = {name: getattr(self.options, name) for name in WORKERS_CHOICES}
        return dataclasses.replace(queued.options if queued else self.options, job=job_id, **ours)


def _as_asked(problem: Problem, queued: QueuedJob) -> Problem:
    if queued.problem_sha256 not in (None, problem.sha256):
        raise ProblemError(
            f"The worker has version {problem.sha256[:12]} of {queued.problem}, "
            f"but the job is for version {str(queued.problem_sha256)[:12]}."
        )
    return problem
