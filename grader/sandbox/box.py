"""The caller's handle on one confined process tree."""

import contextlib
import select
import socket
from typing import Any

import orjson

from grader.sandbox import processes
from grader.sandbox.policy import Confinement, Facts
from grader.sandbox.warden import SEAL_LOG

PATIENCE_SECONDS = 60


class SandboxError(Exception):
    """The host failed to confine or to kill the box."""


class Box:
    """`control` is the other end of a `Warden`'s socket. The box dies when that is shut, or closed by all."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._control.settimeout(PATIENCE_SECONDS)
        self._pending = b""
        self._start: dict[str, Any] | None = None
        self._end: dict[str, Any] | None = None
        self._facts: Facts | None = None

    def _hear(self) -> dict[str, Any]:
        try:
            while b"\n" not in self._pending:
                if not (data := self._control.recv(1 << 16)):
                    raise SandboxError("the sandbox's warden died")
                self._pending += data
        except OSError as error:
            raise SandboxError(f"the sandbox's warden does not answer ({error})") from None
        line, _, self._pending = self._pending.partition(b"\n")
        return dict(orjson.loads(line))

    def _started(self) -> dict[str, Any]:
        if self._start is None:
            self._start = self._hear()
        if "error" in self._start:
            raise SandboxError(f"the sandbox could not be set up: {self._start['error']}")
        return self._start

    def confinement(self) -> Confinement:
        """Waits until the box is confined."""
        report = self._started()
        return Confinement(layers=tuple(report["layers"]), missing=report["missing"], gaps=tuple(report["gaps"]))

    @property
    def top(self) -> int:
        """The process from which all in the box descend."""
        return int(self._started()["top"])

    def freezer(self) -> processes.Freezer:
        return processes.Freezer(self.top)

    def signal(self, number: int) -> None:
        """Send a signal to every process in the box, unless it has ended."""
        if self._facts is None and self._end is None:
            processes.send(processes.descendants(self.top), number)

    def seal_log(self) -> None:
        """Once this returns, the log holds what the box has printed so far, and shows no trace of anything later."""
        if self._facts is None and self._end is None:
            self._started()
            with contextlib.suppress(OSError):
                self._control.send(SEAL_LOG, socket.MSG_NOSIGNAL)
            if "sealed" not in (answer := self._hear()):  # the box had ended already
                self._end = answer

    def stop(self, grace: float = 0.0) -> Facts:
        """Give the box `grace` seconds to end by itself, then kill it. Returns once nothing of it is left."""
        if self._facts is None:
            self._started()
            if not (self._pending or self._end):
                select.select([self._control], [], [], grace)
            with contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            self._facts = Facts(**(self._end or self._hear()))
            self._control.close()
        return self._facts
