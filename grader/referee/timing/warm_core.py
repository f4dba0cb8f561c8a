"""Keeps the core of a stopped process from going to sleep, so that the process is quick to wake.

In a virtual machine, a process on a sleeping core takes 60 to 150 µs to run again, and on a busy one about 15.
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator

from sandbox import processes

_LAST_CORE = 36
"""Its place among the fields of /proc/PID/stat that follow the name."""


class WarmCore:
    """A shell loop that any other process displaces at once. It ends with this process."""

    def __init__(self) -> None:
        self._loop = subprocess.Popen(["/bin/sh", "-c", 'while kill -0 "$PPID"; do :; done'], stderr=subprocess.DEVNULL)
        self._loop.send_signal(signal.SIGSTOP)
        try:
            os.sched_setscheduler(self._loop.pid, os.SCHED_IDLE, os.sched_param(0))
        except OSError:  # as under gVisor. At the usual priority, it would slow the process that it is meant to help.
            self.close()

    @contextlib.contextmanager
    def under(self, pid: int) -> Iterator[None]:
        if self._loop.returncode is None and (stat := processes.read(f"/proc/{pid}/stat")):
            with contextlib.suppress(OSError):  # a core that is not ours to use
                os.sched_setaffinity(self._loop.pid, {int(stat.rpartition(b") ")[2].split()[_LAST_CORE])})
                self._loop.send_signal(signal.SIGCONT)
        try:
            yield
        finally:
            self._loop.send_signal(signal.SIGSTOP)

    def close(self) -> None:
        self._loop.kill()
        self._loop.wait()
