"""Grades samples on a queue's workers. A job's id follows from its sample, so a resumed batch finds its jobs again."""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import ParamSpec, TypeVar

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.batch.sample import Graded, Work, key_of
from grader.core.options import Options
from grader.core.result import Verdict
from grader.errors import UsageError
from grader.queue import Queue, Unreachable
from grader.queue.client import OUTAGE_SECONDS
from grader.queue.job import check_device_type
from grader.records.record import sign_record

P = ParamSpec("P")
T = TypeVar("T")

MAX_WAITING = 1000
"""Jobs on the queue at once: enough for a few hundred workers that build ahead."""
_POLL_SECONDS = 0.3
_SUBMITTED_BETWEEN_POLLS = 50


@dataclasses.dataclass(kw_only=True)
class Remote:
    queue: Queue
    batch_id: str
    options: Options
    device_type: str
    case_args: Sequence[str]
    kernel: str | None
    key: Ed25519PrivateKey
    """Signs only for a sample that no worker gets to see, such as one whose problem is unknown."""
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        check_device_type(self.device_type)
        self._had_workers = True

    def grade(self, works: Iterable[Work]) -> Generator[Graded, None, None]:
        waiting: dict[str, Work] = {}
        for number, work in enumerate(works, 1):
            if refusal := work.refusal or self._submit(work):
                yield self._refused(work, *refusal)
            else:
                waiting[self._job_id(work)] = dataclasses.replace(work, submission=None)
            if number % _SUBMITTED_BETWEEN_POLLS == 0:
                yield from self._collect(waiting, until=MAX_WAITING - _SUBMITTED_BETWEEN_POLLS)
        yield from self._collect(waiting, until=0)

    def _job_id(self, work: Work) -> str:
        facts = [key_of(work.id, work.scope), work.digests, work.problem_name, work.previous_date, self.options]
        return f"batch-{self.batch_id}-{hashlib.sha256(orjson.dumps(facts)).hexdigest()[:24]}"

    def _submit(self, work: Work) -> tuple[Verdict, str] | None:
        assert work.submission and work.problem
        try:
            self._patiently(
                self.queue.submit,
                work.submission,
                work.problem_name,
                dataclasses.replace(self.options, job=self._job_id(work)),
                device_type=self.device_type,
                priority="low",  # a contestant who shares the queue should not wait for a whole run
                case_args=self.case_args,
                kernel=self.kernel,
                problem_sha256=work.problem.sha256,
            )
        except UsageError as error:
            return Verdict.GRADER_ERROR, f"The queue refused it. {error}"
        return None

    def _collect(self, waiting: dict[str, Work], *, until: int) -> Generator[Graded, None, None]:
        """Takes the jobs that have ended out of `waiting`, and waits until it has no more than `until`."""
        while waiting:
            for job in (ended := self._patiently(self.queue.ended, waiting)):
                status, work = self._patiently(self.queue.status, job), waiting.pop(job)
                if status.result and status.record:
                    yield Graded(work.id, status.result, status.record, work.scope)
                else:
                    yield self._refused(work, Verdict.GRADER_ERROR, "Its job was cancelled.")
            if len(waiting) <= until:
                return
            if not ended:
                self._watch_workers(next(iter(waiting)))
                time.sleep(_POLL_SECONDS)

    def _watch_workers(self, job: str) -> None:
        has_workers = self._patiently(self.queue.status, job).workers > 0
        if self._had_workers and not has_workers:
            self.warn(f"The queue has no live {self.device_type} worker. The batch waits for one: see grade worker -h.")
        self._had_workers = has_workers

    def _patiently(self, ask: Callable[P, T], *args: P.args, **named: P.kwargs) -> T:
        """A batch runs for hours, and should outlast a restart of the database."""
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return ask(*args, **named)
            except Unreachable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)

    def _refused(self, work: Work, verdict: Verdict, message: str) -> Graded:
        result = work.ungraded(verdict, message, dataclasses.replace(self.options, job=str(work.id)), self.device_type)
        return Graded(work.id, result, sign_record(result, self.key), work.scope)
