"""The clerk's hold on the launcher process."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from grader.clerk.exposure import launcher_environment
from grader.core import memfd
from grader.errors import GraderError
from grader.host.polling import lasts
from grader.wire import archive
from grader.wire.channel import Channel, Closed

# Our own package goes first, so that a `grader` on PYTHONPATH cannot stand in for ours.
_BOOT = """import sys
sys.path.insert(0, sys.argv[1]); import grader; del sys.path[0]
from grader.referee.launcher import main; main(int(sys.argv[2]), sys.argv[3] == "gpu")"""
_PACKAGES = str(Path(__file__).parents[2])
_EXIT_SECONDS = 30.0
_FORK_SECONDS = 0.3
Role = Literal["referee", "player", "confined referee", "guest player"]


def anonymous_file(stack: contextlib.ExitStack, name: str) -> int:
    fd = memfd.create(name)
    stack.callback(os.close, fd)
    return fd


def tail(fd: int, size: int = 4000) -> str:
    return os.pread(fd, size, max(os.fstat(fd).st_size - size, 0)).decode(errors="replace").strip()


class Child:
    """A process that a launcher was asked to fork. It ends with that launcher."""

    def __init__(self, pid_fd: int, launcher_died: Callable[[float], bool]) -> None:
        self._pid_fd, self.launcher_died = pid_fd, launcher_died
        """Whether the launcher has died, or does within some seconds."""
        self._process: psutil.Process | None = None
        self._is_gone = False

    @property
    def process(self) -> psutil.Process | None:
        """None until it has been forked, or if it was gone before anyone asked."""
        if self._process is None and (digits := os.pread(self._pid_fd, 32, 0)):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._process = psutil.Process(int(digits))
        return self._process

    def pid(self, waiting: Callable[[None], None]) -> int:
        """Waits for the launcher to fork it."""
        while not (digits := os.pread(self._pid_fd, 32, 0)):
            if self.launcher_died(0):
                raise GraderError("The launcher died, or the grader was closed.")
            waiting(None)
            time.sleep(0.002)
        return int(digits)

    def see_off(self, *, kill: bool) -> None:
        """Waits for it and its descendants to be gone. One that is forked later finds its sockets closed, and ends."""
        if self._is_gone:
            return
        lasts(lambda: not (os.fstat(self._pid_fd).st_size or self.launcher_died(0)), _FORK_SECONDS, every=0.002)
        family = list(filter(None, [self.process]))
        self._is_gone = True
        os.close(self._pid_fd)
        with contextlib.suppress(psutil.Error, OSError):
            if family and kill:
                family += family[0].children(recursive=True)
                family[0].kill()
                os.killpg(family[0].pid, signal.SIGKILL)
        lasts(lambda: any(map(_is_alive, family)), _EXIT_SECONDS, every=0.002)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


class Launcher:
    """Starts on first use, and again if it dies. Safe to share between threads."""

    def __init__(self, kind: str) -> None:
        """`kind` is cpu or gpu: they preload different things."""
        self._kind = kind
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        self.has_confined = False
        """Whether one of its referees has had a sandbox. Then no later one may do without."""

    def start(self) -> None:
        """Returns at once; the launcher takes seconds to import torch."""
        with self._lock:
            if self._closed:
                raise GraderError("This grader has been closed.")
            if self._process and self._process.poll() is None:
                return
            self._stop()
            ours, theirs = socket.socketpair()
            lifeline, self._lifeline = os.pipe()
            self._channel, self._log = Channel(ours), memfd.create("launcher-log")
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOT, _PACKAGES, str(theirs.fileno()), self._kind],
                    stdin=lifeline,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    env=launcher_environment(),
                    cwd="/",
                    start_new_session=True,
                )
            # When our end closes, however we die, the kernel sends SIGIO, which kills it even in mid-import.
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, self._process.pid)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
            os.close(lifeline)

    def fork(self, role: Role, brief: object, fds: Sequence[int]) -> "Child":
        """Returns at once. Only the child reads `brief`."""
        with self._lock, contextlib.ExitStack() as stack:
            self.start()
            archive.overwrite(brief_fd := anonymous_file(stack, "brief"), msgspec.json.encode(brief))
            pid_fd = anonymous_file(stack, "pid")
            try:
                self._channel.send({"role": role})
                self._channel.send_fds([pid_fd, brief_fd, *fds])
            except Closed:
                raise GraderError(f"The launcher died: {self.last_words()}") from None
            return Child(os.dup(pid_fd), partial(self._has_died, self._process))

    def _has_died(self, process: subprocess.Popen[bytes] | None, seconds: float) -> bool:
        with self._lock, contextlib.suppress(subprocess.TimeoutExpired):
            return process is None or process.wait(seconds) is not None
        return False

    def last_words(self) -> str:
        with self._lock:
            return tail(self._log) if self._process else ""

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
                self._channel.socket.close()
                os.close(self._lifeline)
                os.close(self._log)
                self._process = None
