"""Turns a job into signed bytes, whatever goes wrong. It knows nothing of the database."""

import dataclasses
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Host, Result, SubmissionInfo, Verdict
from grader.errors import Cancelled, GraderError, ProblemError, UsageError
from grader.grading.engine import Engine, Observer
from grader.grading.scoring import NO_DIGEST, ungraded_result
from grader.queue.job import WORKERS_CHOICES, Job
from grader.records.record import seal_profile, sign_record
from grader.report.profile import read_profile

Load = Callable[[Job], Problem]
"""The problem that a job names. Raises `UsageError` or `ProblemError` if the worker has none."""
_KERNELS_KEPT = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    message: str
    record: bytes


def sign_outcome(result: Result, key: Ed25519PrivateKey) -> bytes:
    """Its record. A profile has none, and travels as its slowest kernels, without the timeline."""
    if result.options.mode != "profile":
        return sign_record(result, key)
    cases = []
    for case in result.cases:
        profile = read_profile(case)
        brief = profile and dataclasses.replace(profile, kernels=profile.kernels[:_KERNELS_KEPT], events=())
        cases.append(dataclasses.replace(case, profile=dataclasses.asdict(brief) if brief else None))
    return seal_profile(dataclasses.replace(result, cases=tuple(cases)), key)


class Runner:
    """Grades on one device, which has passed its check by the time that this is made. `stop` raises `Cancelled`."""

    def __init__(
        self, engine: Engine, key: Ed25519PrivateKey, options: Options, stop: threading.Event, load: Load
    ) -> None:
        self._engine, self._key, self._observer, self._load = engine, key, Observer(cancel=stop), load
        self._options = dataclasses.replace(options, compile_cache=False)
        self.signer = key.public_key().public_bytes_raw()
        self.host = self.check_device()

    def check_device(self) -> Host:
        weak = self._options.allow_weak_isolation
        return self._engine.check_device(self._options.device, allow_weak_isolation=weak, observer=self._observer)

    def grade(self, job_id: str, job: Job, observer: Observer) -> Outcome:
        """Raises `GraderError` only if this worker is unfit to grade anything."""
        try:
            result = self._engine.judge(job.submission, self._problem(job), self._options_for(job_id, job), observer)
            # A service manager that stops us signals the sandbox too. The submission must not be blamed for that death.
            self._observer.tick()
            return Outcome(result.verdict, result.message, sign_outcome(result, self._key))
        except Cancelled:
            raise
        except UsageError as error:
            self.check_device()  # A lost GPU raises this too, and would fail every job in turn.
            return self.give_up(job_id, job, Verdict.PROBLEM_ERROR, str(error))
        except ProblemError as error:
            return self.give_up(job_id, job, Verdict.PROBLEM_ERROR, str(error))
        except GraderError as error:
            return self.give_up(job_id, job, Verdict.GRADER_ERROR, str(error))
        except Exception as error:
            log.exception("The grader failed on job %r.", job_id)
            return self.give_up(job_id, job, Verdict.GRADER_ERROR, f"The grader failed: {error!r}.")

    def give_up(self, job_id: str, job: Job | None, verdict: Verdict, message: str) -> Outcome:
        """A record for a job that was not graded."""
        name, sha256 = (job.submission.name, job.submission.sha256) if job else ("unknown", NO_DIGEST)
        result = ungraded_result(
            verdict,
            message,
            submission=SubmissionInfo(name=name, sha256=sha256),
            problem=job.problem if job else "unknown",
            options=self._options_for(job_id, job),
            host=self.host,
        )
        return Outcome(verdict, result.message, sign_outcome(result, self._key))

    def _problem(self, job: Job) -> Problem:
        problem = self._load(job)
        if job.problem_sha256 not in (None, problem.sha256):
            raise ProblemError(
                f"The worker has version {problem.sha256[:12]} of {job.problem}, "
                f"but the job is for version {str(job.problem_sha256)[:12]}."
            )
        return problem

    def _options_for(self, job_id: str, job: Job | None) -> Options:
        ours = {name: getattr(self._options, name) for name in WORKERS_CHOICES}
        return dataclasses.replace(job.options if job else self._options, job=job_id, **ours)
