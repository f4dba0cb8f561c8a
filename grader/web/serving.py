"""The life of a server's process: its lock, its socket, its threads, and the workers that it keeps running."""

import contextlib
import fcntl
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from grader.core.files import explained
from grader.errors import UsageError

_STOP_SECONDS = 25.0
_RESTART_SECONDS, _SLOWEST_RESTART_SECONDS = 1.0, 60.0
log = logging.getLogger(__name__)


@contextlib.contextmanager
def only_server(file: Path, refusal: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with explained("lock", file.parent):
            lock = stack.enter_context(open(file, "w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(refusal) from None
        yield


@contextlib.contextmanager
def bind(host: str, port: int) -> Iterator[socket.socket]:
    """Early, so that a port in use is reported before the slow steps."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with explained("listen on", f"{host}:{port}"):
            listener.bind((host, port))
        yield listener


def listen(listener: socket.socket, host: str) -> str:
    """Returns its URL."""
    listener.listen(2048)
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"


def run_app(app: ASGIApp, listener: socket.socket, on_signal: Callable[[], None] = lambda: None, idle: int = 5) -> None:
    """Until SIGTERM or Ctrl-C. Requests in flight then have five seconds. A connection may be `idle` so long."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            on_signal()
            super().handle_exit(sig, frame)

    # h11, unlike httptools, limits the size of a request's headers.
    protocols: dict[str, Any] = {"http": "h11", "ws": "none", "lifespan": "off"}
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5, timeout_keep_alive=idle, **protocols)
    with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises its signal again once it has shut down.
        Server(config).run([listener])


class Threads(contextlib.ExitStack):
    """Each is given an event, which is set when they are all to end."""

    def __init__(self) -> None:
        super().__init__()
        self._stop = threading.Event()

    def start(self, run: Callable[[threading.Event], None]) -> None:
        (thread := threading.Thread(target=run, args=(self._stop,), daemon=True)).start()
        self.callback(thread.join, _STOP_SECONDS)
        self.callback(self._stop.set)

    def keep_worker(self, command: Sequence[str], url: str, device: str) -> None:
        """`command` follows `grade`."""
        self.start(lambda stop: _keep_worker([*command, "--device", device], url, device, stop))


def _keep_worker(words: Sequence[str], url: str, device: str, stop: threading.Event) -> None:
    """Start a worker again whenever it ends. It stops when its input closes, which even SIGKILL of the server does."""
    command = [sys.executable, "-P", "-m", "grader", *words, "--until-stdin-closes"]
    environment = os.environ | {"GRADER_QUEUE": url}  # Others could read a password on the command line.
    pause = _RESTART_SECONDS
    while not stop.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as worker:
            while worker.poll() is None and not stop.wait(0.2):
                pass
        # One that gave up by itself would most likely give up again at once.
        pause = min(2 * pause, _SLOWEST_RESTART_SECONDS) if worker.returncode > 0 else _RESTART_SECONDS
        if not stop.wait(_RESTART_SECONDS):  # Ctrl-C reaches the worker before the server has stopped.
            log.warning("The worker on %s ended with %s, and will start again.", device, worker.returncode)
            stop.wait(pause - _RESTART_SECONDS)
