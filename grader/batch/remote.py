"""Grades samples on a queue's workers. A job's id follows from its sample, so a resumed batch finds its jobs again."""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Generator, Iterable, Sequence

import orjson

from grader.batch.sample import Graded, LoadedSample, key_of
from grader.core.options import Options
from grader.core.result import Host, Verdict
from grader.errors import UsageError
from grader.grading.pool import Pool
from grader.queue import Queue
from grader.queue.job import check_device_type
from grader.queue.outage import Patience

MAX_WAITING = 1000
"""Jobs on the queue at once: enough for a few hundred workers that build ahead."""
_POLL_SECONDS = 0.3
_SUBMITTED_BETWEEN_POLLS = 50
_patiently = Patience().call
"""A batch runs for hours, and should outlast a restart of the database."""


@dataclasses.dataclass(kw_only=True)
class Remote:
    queue: Queue
    batch_id: str
    options: Options
    device_type: str
    case_args: Sequence[str]
    kernel: str | None
    pool: Pool
    """Signs only for a sample that no worker gets to see, such as one whose problem is unknown."""
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        check_device_type(self.device_type)
        self._had_workers = True

    def grade(self, samples: Iterable[LoadedSample]) -> Generator[Graded, None, None]:
        waiting: dict[str, LoadedSample] = {}
        for number, loaded in enumerate(samples, 1):
            if refusal := loaded.refusal or self._submit(loaded):
                yield self._refused(loaded, *refusal)
            else:
                waiting[self._job_id(loaded)] = dataclasses.replace(loaded, submission=None)
            if number % _SUBMITTED_BETWEEN_POLLS == 0:
                yield from self._collect(waiting, until=MAX_WAITING - _SUBMITTED_BETWEEN_POLLS)
        yield from self._collect(waiting, until=0)

    def _job_id(self, loaded: LoadedSample) -> str:
        facts = [
            key_of(loaded.id, loaded.scope),
            loaded.digests,
            loaded.problem_name,
            loaded.previous_date,
            self.options,
        ]
        return f"batch-{self.batch_id}-{hashlib.sha256(orjson.dumps(facts)).hexdigest()[:24]}"

    def _submit(self, loaded: LoadedSample) -> tuple[Verdict, str] | None:
        assert loaded.submission and loaded.problem
        try:
            _patiently(
                self.queue.submit,
                loaded.submission,
                loaded.problem_name,
                dataclasses.replace(self.options, job=self._job_id(loaded)),
                device_type=self.device_type,
                priority="low",  # a contestant who shares the queue should not wait for a whole run
                case_args=self.case_args,
                kernel=self.kernel,
                problem_sha256=loaded.problem.sha256,
            )
        except UsageError as error:
            return Verdict.GRADER_ERROR, f"The queue refused it. {error}"
        return None

    def _collect(self, waiting: dict[str, LoadedSample], *, until: int) -> Generator[Graded, None, None]:
        """Takes the jobs that have ended out of `waiting`, and waits until it has no more than `until`."""
        while waiting:
            for job in (ended := _patiently(self.queue.ended, waiting)):
                status, loaded = _patiently(self.queue.status, job), waiting.pop(job)
                if status.result and status.record:
                    yield Graded(loaded.id, status.result, status.record, loaded.scope)
                else:
                    yield self._refused(loaded, Verdict.GRADER_ERROR, "Its job was cancelled.")
            if len(waiting) <= until:
                return
            if not ended:
                self._watch_workers(next(iter(waiting)))
                time.sleep(_POLL_SECONDS)

    def _watch_workers(self, job: str) -> None:
        has_workers = _patiently(self.queue.status, job).workers > 0
        if self._had_workers and not has_workers:
            self.warn(f"The queue has no live {self.device_type} worker. The batch waits for one: see grade worker -h.")
        self._had_workers = has_workers

    def _refused(self, loaded: LoadedSample, verdict: Verdict, message: str) -> Graded:
        signed = self.pool.sign(loaded.ungraded(verdict, message, self.options, Host(device_type=self.device_type)))
        return Graded(loaded.id, signed.result, signed.record, loaded.scope)
