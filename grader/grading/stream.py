"""Many jobs through one pool: cores build the coming ones while each device grades one."""

import concurrent.futures
import dataclasses
import threading
import weakref
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import TypeVar

from grader.core.options import Mode
from grader.core.result import Result
from grader.errors import UsageError
from grader.grading import machine
from grader.grading.job import Job, Signed
from grader.grading.lineup import Lineup
from grader.grading.phases import Observer
from grader.grading.pool import Pool

T = TypeVar("T")
MAX_BUILDERS = 1024
_AHEAD_FOR_A_LANE = 10
"""So that each of a GPU's lanes finds a problem of its own, where a problem's samples come together."""
_Future = concurrent.futures.Future[Signed]


class Stream:
    """For one run of jobs in one `mode`, on devices from `machine.name_devices`. `builders` are built at once."""

    def __init__(self, pool: Pool, devices: Sequence[str], mode: Mode, builders: int | None = None) -> None:
        if builders is not None and not 0 < builders <= MAX_BUILDERS:
            raise UsageError(f"The number of jobs must be from 1 to {MAX_BUILDERS}, not {builders}.")
        builders = builders or machine.spare_cores(len(devices))
        slots = list(devices) * min(machine.gradings_at_once(name, mode, builders) for name in devices)
        self._pool, self._first_device, self._lineup = pool, devices[0], Lineup(slots)
        self._builders, self._ahead = threading.Semaphore(builders), 2 * builders + len(slots)
        if "cpu" not in devices:
            self._ahead = max(self._ahead, _AHEAD_FOR_A_LANE * len(slots))
        self._stop = threading.Event()
        pool.load_key()
        pool.engine.warm_up(devices[0])

    def grade(self, jobs: Iterable[tuple[T, Job | Result]]) -> Generator[tuple[T, Signed], None, None]:
        """Each job comes with a tag, which comes back as it finishes. One that cannot be graded comes as its result.

        It reads only far enough ahead to keep the builders and the devices busy. Closing it stops what is running.
        Raises as `Pool.grade` does.
        """
        running: dict[_Future, T] = {}
        stop = weakref.finalize(self, _stop, self._stop, running)  # Python's exit calls it too
        try:
            for tag, job in jobs:
                running[self._start(job)] = tag
                yield from _finished(running, wait=len(running) >= self._ahead)
            while running:
                yield from _finished(running, wait=True)
        finally:
            stop()

    def _start(self, job: Job | Result) -> _Future:
        """On a daemon thread. Python's exit would wait for an executor's, before anything could stop them."""
        future = _Future()

        def run() -> None:
            try:
                future.set_result(self._grade(job) if isinstance(job, Job) else self._pool.sign(job))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="grading", daemon=True).start()
        return future

    def _grade(self, job: Job) -> Signed:
        observer = Observer(cancel=self._stop)
        with self._builders:
            build = self._pool.build(_on(self._first_device, job), observer)
        with self._lineup.device_for(job.problem.sha256) as device:
            return self._pool.grade(_on(device, job), observer, build)


def _on(device: str, job: Job) -> Job:
    return dataclasses.replace(job, options=dataclasses.replace(job.options, device=device))


def _stop(cancel: threading.Event, running: Iterable[_Future]) -> None:
    cancel.set()
    concurrent.futures.wait(running)


def _finished(running: dict[_Future, T], *, wait: bool) -> Iterator[tuple[T, Signed]]:
    """Takes them out of `running`. A failure is raised only after the results that came with it."""
    done = concurrent.futures.wait(running, None if wait else 0, concurrent.futures.FIRST_COMPLETED).done
    for future in sorted(done, key=lambda future: future.exception() is not None):
        yield running.pop(future), future.result()
