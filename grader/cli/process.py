"""Keeps the host's failures from ending a command at the wrong place or with the wrong exit code.

Left alone, click and rich exit with 1 on a broken pipe, which would mean a wrong submission or a forged record.
SIGTERM would end the process with nothing cleaned up.
"""

import io
import os
import signal
import sys
from typing import Any, BinaryIO, TextIO


class Outlet(io.RawIOBase):
    """Notes the first write that fails and drops the rest, so that the command still finishes its work."""

    def __init__(self, target: BinaryIO, *, closed: bool) -> None:
        self._target, self._was_closed = target, closed
        self.failure: str | None = None

    def write(self, data: Any) -> int:
        if self._was_closed:
            self.failure = "it is closed"
        try:
            return len(data) if self.failure else self._target.write(data)
        except OSError as error:
            self.failure = str(error.strerror).lower()
            return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._target.fileno()

    def isatty(self) -> bool:
        return self._target.isatty()


def guard_streams() -> Outlet:
    """Returns the outlet under standard output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:  # or a file that we open would take a stream's number
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout, outlet = _guarded(sys.stdout, 1)
    sys.stderr, _ = _guarded(sys.stderr, 2)
    return outlet


def _guarded(stream: TextIO | None, descriptor: int) -> tuple[TextIO, Outlet]:
    """Python gives None for a stream that was closed when it started."""
    if stream is None:
        outlet, encoding = Outlet(io.FileIO(descriptor, "w", closefd=False), closed=True), "utf-8"
    else:
        outlet, encoding = Outlet(getattr(stream.buffer, "raw", stream.buffer), closed=False), stream.encoding
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "replace", line_buffering=True), outlet


class Termination:
    """Makes a request to terminate unwind the command as Ctrl-C does."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._pid = os.getpid()

    def listen(self) -> None:
        for number in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
            if signal.getsignal(number) == signal.SIG_DFL:  # nohup has turned SIGHUP off
                signal.signal(number, self._handle)

    def _handle(self, number: int, _frame: object) -> None:
        if os.getpid() != self._pid:  # a forked helper, which its parent is ending
            os._exit(128 + number)
        if self.received is None:  # `timeout` sends two, and the second must not cut the cleaning up short
            self.received = signal.Signals(number)
            raise KeyboardInterrupt
