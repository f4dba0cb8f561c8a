"""The caller's part in a grading in flight, and the seconds that each of its stages takes."""

import collections
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from grader.core.result import Progress
from grader.errors import Cancelled


@dataclass(frozen=True)
class Observer:
    on_progress: Callable[[Progress], None] | None = None
    cancel: threading.Event | None = None

    def tick(self, step: Progress | None = None) -> None:
        """Called for each step, and with None while nothing happens."""
        if self.cancel and self.cancel.is_set():
            raise Cancelled("The grading was cancelled.")
        if step and self.on_progress:
            self.on_progress(step)


UNOBSERVED = Observer()


class Phases:
    """Its `observer` passes each step on to the caller's."""

    def __init__(self, caller: Observer) -> None:
        self._caller, self.observer = caller, Observer(self._enter, caller.cancel)
        self._seconds: dict[str, float] = collections.defaultdict(float)
        self._stage, self._since = "starting", time.monotonic()

    def seconds(self) -> dict[str, float]:
        self._move_to(self._stage)
        return {stage: round(seconds, 3) for stage, seconds in self._seconds.items()}

    def _enter(self, step: Progress) -> None:
        self._move_to(step.stage)
        self._caller.tick(step)

    def _move_to(self, stage: str) -> None:
        now = time.monotonic()
        self._seconds[self._stage] += now - self._since
        self._stage, self._since = stage, now
