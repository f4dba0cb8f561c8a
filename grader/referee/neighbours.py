"""Tells other programs on the GPU from the player, so that neither is blamed for the other.

The submission must not be able to pass for a stranger, or it could earn a retry. So a process counts as one only
if it was there before the submission loaded, outlives it, or provably does not descend from the referee or the sandbox.
"""

import os
import time

import psutil

from grader.host.gpus import Gpu
from grader.host.polling import lasts
from grader.referee.stop import in_use

_LOOK_EVERY_SECONDS = 0.1
_UNSEEN = 0
"""Stands for a process that NVML does not list: one in another container or, under WSL2, in Windows."""


class Neighbours:
    """Make it before the referee or the player has a context."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self.desktop = gpu.drives_a_display()
        """The programs that draw on it cannot be stopped, so they are borne with. No result there is rankable."""
        self.residents = gpu.processes() or ({_UNSEEN} if self.desktop or gpu.has_unseen_user() else set())
        self._known = set(self.residents)
        self._next_look = 0.0

    def require_idle(self) -> None:
        """A notebook that only holds a context disturbs nothing."""
        if self.residents and not self.desktop and lasts(self._gpu.is_busy, 2.0):
            raise in_use("in another container" if _UNSEEN in self.residents else f"process {min(self.residents)}")

    def _unknown(self) -> set[int]:
        return self._gpu.processes() - self._known - (self._gpu.graphics_processes() if self.desktop else set())

    def recognise_own(self) -> None:
        """Call it when both contexts exist and no submission has loaded."""
        new = self._unknown()
        if len(new) > 2:
            raise in_use("it started just now")
        self._known |= new

    def look_around(self, sandbox: int) -> None:
        """`sandbox` is the process from which the player's descend."""
        if time.monotonic() >= self._next_look and os.getpid() in self._known:  # else the numbers are the host's
            for pid in self._unknown():
                if _is_outside(pid, own=(os.getpid(), sandbox)):
                    raise in_use(f"process {pid}")
            self._next_look = time.monotonic() + _LOOK_EVERY_SECONDS

    def newcomers(self) -> bool:
        """Call it once the player is dead. NVML can take a moment to forget a process."""
        return lasts(lambda: bool(self._unknown()), 1.0)


def _is_outside(pid: int, own: tuple[int, ...]) -> bool:
    try:
        while pid > 1:
            if pid in own:
                return False
            pid = psutil.Process(pid).ppid()
    except psutil.Error:
        return False
    return True
