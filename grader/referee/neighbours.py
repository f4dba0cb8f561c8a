"""Tells other programs on the GPU from the player, so that neither is blamed for the other.

The submission must not be able to pass for a stranger, or it could earn a retry. So a process counts as one only
if it was there before the submission loaded, outlives it, or provably does not descend from the referee.
"""

import os
import time
from collections.abc import Callable

import psutil

from grader.host.gpus import Gpu
from grader.referee.stop import in_use

_LOOK_EVERY_SECONDS = 0.1


def _lasts(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.05)
    return False


class Neighbours:
    """Make it before the referee or the player has a context."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.residents = gpu.processes()
        self._known = set(self.residents)
        self._next_look = 0.0

    def require_idle(self) -> None:
        """A notebook that only holds a context disturbs nothing."""
        if self.residents and _lasts(self._gpu.is_busy, 2.0):
            raise in_use(f"process {min(self.residents)}")

    def recognise_own(self) -> None:
        """Call it when both contexts exist and no submission has loaded."""
        new = self._gpu.processes() - self.residents
        if len(new) > 2:
            raise in_use("it started just now")
        self._known |= new

    def look_around(self) -> None:
        if time.monotonic() >= self._next_look and os.getpid() in self._known:  # else the numbers are the host's
            for pid in self._gpu.processes() - self._known:
                if _is_outside(pid):
                    raise in_use(f"process {pid}")
            self._next_look = time.monotonic() + _LOOK_EVERY_SECONDS

    def newcomers(self) -> bool:
        """Call it once the player is dead. NVML can take a moment to forget a process."""
        return _lasts(lambda: bool(self._gpu.processes() - self._known), 1.0)


def _is_outside(pid: int) -> bool:
    try:
        while pid > 1:
            if pid == os.getpid():
                return False
            pid = psutil.Process(pid).ppid()
    except psutil.Error:
        return False
    return True
