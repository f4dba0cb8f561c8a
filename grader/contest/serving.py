"""Runs a contest: the site, the dispatcher, and the workers on this machine."""

import contextlib
import fcntl
import functools
import gc
import importlib
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import uvicorn

from grader.contest.dispatch import Dispatcher
from grader.contest.rules.overview import warnings
from grader.contest.rules.versions import Say, admit_new
from grader.contest.store.config import own_queue
from grader.contest.store.database import Contest
from grader.contest.web.app import make_app
from grader.contest.web.rendering import compile_templates
from grader.contest.web.site import Site
from grader.core.files import explained
from grader.errors import UsageError
from grader.host import devices
from grader.queue import Queue

_STOP_SECONDS = 25.0
_RESTART_SECONDS, _SLOWEST_RESTART_SECONDS = 1.0, 60.0
log = logging.getLogger(__name__)


def serve(contest: Contest, host: str, port: int, url: str | None, workers: Sequence[str] | None, say: Say) -> None:
    """Until SIGTERM or Ctrl-C. `workers` are their devices: by default this machine's, if the contest can use it."""
    device = contest.config.local_device(workers[0] if workers else None)
    for each in workers or ():
        if not _suits(contest, each):
            raise UsageError(f"The contest runs on {contest.config.device_type}, and {each} is no such device.")
    if workers is None:
        workers = [device] if _suits(contest, device) else []
        if not workers:
            say(f"This machine has no {contest.config.device_type}, so entries wait for workers on other machines.")
    url = url or own_queue(contest.folder)
    with (
        _only_server(contest),
        _bind(host, port) as listener,
        Queue(url, patient=True) as queue,
        contextlib.ExitStack() as threads,
    ):
        stop = threading.Event()

        def start(run: Callable[[threading.Event], None]) -> None:
            (thread := threading.Thread(target=run, args=(stop,), daemon=True)).start()
            threads.callback(thread.join, _STOP_SECONDS)
            threads.callback(stop.set)

        for each in workers:
            start(functools.partial(_keep_worker, contest, url, each))
        admit_new(contest, device, say)
        with contest.reading() as connection:
            for warning in warnings(contest, connection):
                say(warning)
        site = Site(contest, Dispatcher(contest, queue, devices.device_type(device)), device)
        _warm_up(site)
        start(site.dispatcher.run)
        listener.listen(2048)
        shown = f"[{host}]" if ":" in host else host
        say(f"{contest.config.name} is at http://{shown}:{listener.getsockname()[1]}/")
        # h11, unlike httptools, limits the size of a request's headers.
        protocols: dict[str, Any] = {"http": "h11", "ws": "none", "lifespan": "off"}
        config = uvicorn.Config(make_app(site), log_level="warning", timeout_graceful_shutdown=5, **protocols)
        with contextlib.suppress(KeyboardInterrupt):  # uvicorn raises its signal again once it has shut down.
            uvicorn.Server(config).run([listener])


def _warm_up(site: Site) -> None:
    """Do now what would otherwise hold up the first requests."""
    importlib.import_module("dbos")
    compile_templates()
    for name in site.contest.config.problems:
        site.boards.get(name)
    gc.freeze()  # Or each full collection would walk all of that again.


def _suits(contest: Contest, device: str) -> bool:
    gpu = devices.choose(device)
    names = (devices.device_type(device), *((gpu.name, gpu.uuid) if gpu else ()))
    return contest.config.device_type is None or contest.config.device_type.lower() in map(str.lower, names)


@contextlib.contextmanager
def _only_server(contest: Contest) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with explained("lock", contest.folder):
            lock = stack.enter_context(open(contest.folder / "serve.lock", "w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"Another server is running {contest.folder} already.") from None
        yield


@contextlib.contextmanager
def _bind(host: str, port: int) -> Iterator[socket.socket]:
    """Early, so that a port in use is reported before the slow steps."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with explained("listen on", f"{host}:{port}"):
            listener.bind((host, port))
        yield listener


def _keep_worker(contest: Contest, url: str, device: str, stop: threading.Event) -> None:
    """Start a worker again whenever it ends. It stops when its input closes, which even SIGKILL of the server does."""
    command = [sys.executable, "-P", "-m", "grader", "contest", "work", str(contest.folder), "--device", device]
    environment = os.environ | {"GRADER_QUEUE": url}  # Others could read a password on the command line.
    pause = _RESTART_SECONDS
    while not stop.is_set():
        with subprocess.Popen([*command, "--until-stdin-closes"], stdin=subprocess.PIPE, env=environment) as worker:
            while worker.poll() is None and not stop.wait(0.2):
                pass
        # One that gave up by itself would most likely give up again at once.
        pause = min(2 * pause, _SLOWEST_RESTART_SECONDS) if worker.returncode > 0 else _RESTART_SECONDS
        if not stop.wait(_RESTART_SECONDS):  # Ctrl-C reaches the worker before the server has stopped.
            log.warning("The worker on %s ended with %s, and will start again.", device, worker.returncode)
            stop.wait(pause - _RESTART_SECONDS)
