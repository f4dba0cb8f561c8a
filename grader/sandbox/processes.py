"""Finds, stops and resumes all the processes below one, straight from /proc: this runs inside timed windows."""

import contextlib
import os
import signal
import time

import psutil

_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
_PATIENCE_SECONDS = 0.1


def read(path: str) -> bytes:
    """Empty if the process is gone, or keeps the file to itself."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def listing(path: str) -> list[str]:
    try:
        return [f"{path}/{name}" for name in os.listdir(path)]
    except OSError:
        return []


def children(pid: int) -> list[int]:
    if _LISTS_CHILDREN:
        return [int(child) for task in listing(f"/proc/{pid}/task") for child in read(f"{task}/children").split()]
    return [process.pid for process in psutil.process_iter(["ppid"]) if process.info["ppid"] == pid]


def descendants(pid: int) -> list[int]:
    found = children(pid)
    for each in found:  # grows as it goes
        found.extend(children(each))
    return found


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _is_still(pid: int) -> bool:
    states = (read(f"{task}/stat").rpartition(b") ")[2][:1] for task in listing(f"/proc/{pid}/task"))
    return all(state in (b"T", b"t", b"Z", b"X", b"") for state in states)


def _cpu_seconds(pids: list[int]) -> float:
    total = 0.0
    for pid in pids:
        with contextlib.suppress(OSError):
            total += time.clock_gettime(~pid << 3 | 2)  # the clock id that clock_getcpuclockid gives
    return total


class Freezer:
    """Holds every process below `top` still. A child in a session of its own would escape a signal to the group."""

    def __init__(self, top: int, *, with_top: bool = False) -> None:
        self._top, self._also = top, [top] * with_top
        self._held: list[int] = []
        self._used = 0.0

    def freeze(self, deadline: float) -> float:
        """Returns the `time.perf_counter` at which all were seen to be stopped. Raises TimeoutError."""
        pids, patience = self._held, time.monotonic() + _PATIENCE_SECONDS
        while True:
            if time.monotonic() > patience:  # a parent in vfork cannot stop until its child has run on
                send(pids, signal.SIGCONT)
                time.sleep(0.001)
                patience = time.monotonic() + _PATIENCE_SECONDS
            send(pids, signal.SIGSTOP)
            os.sched_yield()
            still = all(map(_is_still, pids))
            stopped_at, before, pids = time.perf_counter(), pids, self._also + descendants(self._top)
            if still and pids == before:
                break
            if time.monotonic() > deadline:
                self._held = pids
                raise TimeoutError
        self._held, self._used = pids, _cpu_seconds(pids)
        return stopped_at

    def holds(self) -> bool:
        """Whether all are stopped now, and none is new. One that exits can wake another just after `freeze` saw it."""
        return self._also + descendants(self._top) == self._held and all(map(_is_still, self._held))

    def is_empty(self) -> bool:
        return not (self._also or children(self._top))

    def cpu_seconds(self) -> float:
        """Of the processes that were last frozen. It lags by up to a tick of the scheduler for those that run."""
        return _cpu_seconds(self._held)

    def stolen_seconds(self) -> float:
        """CPU time used since `freeze`. Infinite unless it `holds`."""
        return self.cpu_seconds() - self._used if self.holds() else float("inf")

    def thaw(self) -> None:
        send(self._held, signal.SIGCONT)
