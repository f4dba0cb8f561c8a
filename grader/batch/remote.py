"""Grades samples on a queue's workers. A job's id follows from its sample, so a resumed batch finds its jobs again."""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Generator, Iterable

import orjson

from grader.batch.request import BatchRequest
from grader.batch.sample import Graded, LoadedSample
from grader.core.result import Host, Verdict
from grader.errors import UsageError
from grader.grading.job import Signed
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


class Remote:
    """The `pool` signs only for a sample that no worker gets to grade, such as one whose problem is unknown."""

    def __init__(self, request: BatchRequest, batch_id: str, pool: Pool, warn: Callable[[str], None]) -> None:
        assert request.queue
        check_device_type(request.device_type)
        self._request, self._batch_id, self._pool, self._warn = request, batch_id, pool, warn
        self._options, self._kind, self._had_workers = request.options, request.device_type, True
        self._queue = Queue(request.queue)

    def grade(self, samples: Iterable[LoadedSample]) -> Generator[Graded, None, None]:
        waiting: dict[str, LoadedSample] = {}
        with self._queue:
            for number, loaded in enumerate(samples, 1):
                if refusal := loaded.refusal or self._submit(loaded):
                    yield self._refused(loaded, *refusal)
                else:
                    waiting[self._job_id(loaded)] = dataclasses.replace(loaded, submission=None)
                if number % _SUBMITTED_BETWEEN_POLLS == 0:
                    yield from self._collect(waiting, until=MAX_WAITING - _SUBMITTED_BETWEEN_POLLS)
            yield from self._collect(waiting, until=0)

    def _job_id(self, loaded: LoadedSample) -> str:
        facts = [loaded.key, loaded.digests, loaded.problem_name, loaded.previous_date, self._options]
        return f"batch-{self._batch_id}-{hashlib.sha256(orjson.dumps(facts)).hexdigest()[:24]}"

    def _submit(self, loaded: LoadedSample) -> tuple[Verdict, str] | None:
        assert loaded.submission and loaded.problem
        try:
            _patiently(
                self._queue.submit,
                loaded.submission,
                loaded.problem_name,
                dataclasses.replace(self._options, job=self._job_id(loaded)),
                device_type=self._kind,
                priority="low",  # a contestant who shares the queue should not wait for a whole run
                case_args=loaded.case_args,
                kernel=self._request.kernel,
                problem_sha256=loaded.problem.sha256,
            )
        except UsageError as error:
            return Verdict.GRADER_ERROR, f"The queue refused it. {error}"
        return None

    def _collect(self, waiting: dict[str, LoadedSample], *, until: int) -> Generator[Graded, None, None]:
        """Takes the jobs that have ended out of `waiting`, and waits until it has no more than `until`."""
        while waiting:
            for job in (ended := _patiently(self._queue.ended, waiting)):
                status, loaded = _patiently(self._queue.status, job), waiting.pop(job)
                if status.result and status.record:
                    yield loaded, Signed(status.result, status.record)
                else:
                    yield self._refused(loaded, Verdict.GRADER_ERROR, "Its job was cancelled.")
            if len(waiting) <= until:
                return
            if not ended:
                self._watch_workers(next(iter(waiting)))
                time.sleep(_POLL_SECONDS)

    def _watch_workers(self, job: str) -> None:
        has_workers = _patiently(self._queue.status, job).workers > 0
        if self._had_workers and not has_workers:
            self._warn(f"The queue has no live {self._kind} worker. The batch waits for one: see grade worker -h.")
        self._had_workers = has_workers

    def _refused(self, loaded: LoadedSample, verdict: Verdict, message: str) -> Graded:
        return loaded, self._pool.sign(loaded.ungraded(verdict, message, self._options, Host(device_type=self._kind)))
