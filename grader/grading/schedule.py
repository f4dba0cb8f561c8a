"""Which job goes next, and on which device."""

import contextlib
import queue
import threading
from collections.abc import Iterable, Iterator

from grader.grading.job import Job


class Schedule:
    """`slots` names a device once for each grading that it may have at a time."""

    def __init__(self, slots: Iterable[str]) -> None:
        self._free = list(slots)
        self._waiting: list[tuple[Job, queue.SimpleQueue[str]]] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def device_for(self, job: Job) -> Iterator[str]:
        """Waits for the job's turn."""
        given: queue.SimpleQueue[str] = queue.SimpleQueue()
        with self._lock:
            self._waiting.append((job, given))
            self._hand_out()
        device = given.get()
        try:
            yield device
        finally:
            with self._lock:
                self._free.append(device)
                self._hand_out()

    def _hand_out(self) -> None:
        """The job that has waited longest gets the device that has been free longest."""
        while self._waiting and self._free:
            _, given = self._waiting.pop(0)
            given.put(self._free.pop(0))
