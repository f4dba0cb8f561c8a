"""Which job of a stream goes next on which device, so that a problem's samples follow each other on its referee."""

import collections
import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_MOST_PASSED = 256
"""How many jobs in a row may go before the one that has waited longest."""
_BACKLOG = 6
"""A problem gets one more referee on a GPU only if so many of its samples wait for each grading that runs there.
A referee costs more than a sample does, and gains little on a card that other problems keep busy."""
GATHER_SECONDS = 1.0
"""And only once they have waited so long, since other problems' may be about to arrive."""


@dataclass(eq=False)
class _Waiting:
    problem: str
    since: float = field(default_factory=time.monotonic)
    device: str | None = None


class Lineup:
    """`slots` names a device once for each grading that it may have at a time."""

    def __init__(self, slots: Iterable[str]) -> None:
        self._free = list(slots)
        self._waiting: list[_Waiting] = []
        self._running = collections.Counter[tuple[str, str]]()
        """By device and problem."""
        self._changed, self._passed = threading.Condition(), 0

    @contextlib.contextmanager
    def device_for(self, problem: str) -> Iterator[str]:
        """Waits for the turn of one of this problem's jobs."""
        with self._changed:
            self._waiting.append(job := _Waiting(problem))
            self._hand_out()
            if not self._changed.wait_for(lambda: job.device, GATHER_SECONDS):
                self._hand_out()
                self._changed.wait_for(lambda: job.device)
        assert job.device
        try:
            yield job.device
        finally:
            with self._changed:
                self._running -= collections.Counter([(job.device, problem)])
                self._free.insert(0, job.device)
                self._hand_out(finished=problem)

    def _hand_out(self, finished: str | None = None) -> None:
        """The first free slot is the one that has just `finished` a job of that problem."""
        for device in list(self._free):
            if job := self._choose(device, finished):
                self._passed = 0 if job is self._waiting[0] else self._passed + 1
                self._waiting.remove(job)
                self._free.remove(device)
                self._running[device, job.problem] += 1
                job.device = device
                self._changed.notify_all()
            finished = None

    def _choose(self, device: str, finished: str | None) -> _Waiting | None:
        waiting = self._waiting[:1] if self._passed >= _MOST_PASSED else self._waiting
        job = min(
            waiting, key=lambda each: (each.problem != finished, self._running[device, each.problem]), default=None
        )
        if not job or job.problem == finished or device == "cpu" or not self._running[device, job.problem]:
            return job
        busy = sum(count for (where, _), count in self._running.items() if where == device)
        backlog = sum(each.problem == job.problem for each in self._waiting)
        return job if backlog >= _BACKLOG * busy and time.monotonic() >= job.since + GATHER_SECONDS else None
