"""Turns a job into signed bytes, whatever goes wrong. It knows nothing of the database."""

import dataclasses
import datetime
import logging
import threading
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.clerk.engine import Engine, Observer
from grader.core.options import Options
from grader.core.result import Host, ProblemInfo, Result, SubmissionInfo, Verdict
from grader.core.text import valid
from grader.errors import Cancelled, GraderError, ProblemError, UsageError
from grader.formats.find import installed_problems, load_problem
from grader.queue.job import WORKERS_CHOICES, Job
from grader.records.record import sign_record
from grader.version import __version__

_NO_DIGEST = "0" * 64
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    message: str
    record: bytes


class Runner:
    """Grades on one device, which has passed its check by the time that this is made. `stop` raises `Cancelled`."""

    def __init__(self, engine: Engine, key: Ed25519PrivateKey, options: Options, stop: threading.Event) -> None:
        self._engine, self._key, self._observer = engine, key, Observer(cancel=stop)
        self._options = dataclasses.replace(options, compile_cache=False)
        self.signer = key.public_key().public_bytes_raw()
        self.host = self.check_device()

    def check_device(self) -> Host:
        weak = self._options.allow_weak_isolation
        return self._engine.check_device(self._options.device, allow_weak_isolation=weak, observer=self._observer)

    def grade(self, job_id: str, job: Job) -> Outcome:
        """Raises `GraderError` only if this worker is unfit to grade anything."""
        try:
            # By name alone, so that neither a job nor the worker's current folder can supply a problem's code.
            if job.problem not in (installed := installed_problems()):
                raise ProblemError(f"The worker has no problem named {job.problem!r}. It has {', '.join(installed)}.")
            problem = load_problem(installed[job.problem])
            result = self._engine.judge(job.submission, problem, self._options_for(job_id, job), self._observer)
            # A service manager that stops us signals the sandbox too. The submission must not be blamed for that death.
            self._observer.tick()
            return Outcome(result.verdict, result.message, sign_record(result, self._key))
        except Cancelled:
            raise
        except UsageError as error:
            self.check_device()  # A full disk or a lost GPU raises this too, and would fail every job in turn.
            return self.give_up(job_id, job, Verdict.PROBLEM_ERROR, str(error))
        except ProblemError as error:
            return self.give_up(job_id, job, Verdict.PROBLEM_ERROR, str(error))
        except GraderError as error:
            return self.give_up(job_id, job, Verdict.GRADER_ERROR, str(error))
        except Exception as error:
            log.exception("The grader failed on job %r.", job_id)
            return self.give_up(job_id, job, Verdict.GRADER_ERROR, f"The grader failed: {error!r}.")

    def give_up(self, job_id: str, job: Job | None, verdict: Verdict, message: str) -> Outcome:
        """A record for a job that was not graded. Zeros stand for a digest that is not known."""
        result = Result(
            verdict=verdict,
            message=valid(message),
            unrankable=("The job was not graded.",),
            submission=SubmissionInfo(
                name=job.submission.name if job else "unknown", sha256=job.submission.sha256 if job else _NO_DIGEST
            ),
            problem=ProblemInfo(name=job.problem if job else "unknown", sha256=_NO_DIGEST, format="", ranking=""),
            options=self._options_for(job_id, job),
            host=self.host,
            grader_version=__version__,
            date=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        )
        return Outcome(verdict, result.message, sign_record(result, self._key))

    def _options_for(self, job_id: str, job: Job | None) -> Options:
        ours = {name: getattr(self._options, name) for name in WORKERS_CHOICES}
        return dataclasses.replace(job.options if job else self._options, job=job_id, **ours)
