"""Runs the service: its routes, the sweeper of what has expired, and the workers on this machine."""

import contextlib
import functools
import gc
import importlib
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.api.access import is_loopback, read_token
from grader.api.app import make_app
from grader.api.service import Service, Settings
from grader.clerk import exposure
from grader.core.files import explained
from grader.core.text import count, one_line
from grader.errors import GraderError, UsageError
from grader.host import paths
from grader.queue import Queue
from grader.queue.address import parse_address, sqlite_url
from grader.records.keys import ensure_key, load_private_key
from grader.web.serving import Threads, bind, listen, only_server, run_app

_SWEEP_SECONDS = 60.0
_IDLE_SECONDS = 65
"""Longer than clients keep a connection, or one could send a request just as it is closed."""
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Deployment:
    host: str
    port: int
    token_file: str | None
    queue: str | None
    devices: Sequence[str]
    """Each gets a worker."""
    ahead: int
    key: str | None
    allow_weak_isolation: bool


def serve(deployment: Deployment, settings: Settings, say: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C."""
    if deployment.token_file is None and not is_loopback(deployment.host):
        raise UsageError(
            f"To listen on {one_line(deployment.host)!r}, give --token-file FILE: callers run code on this machine. "
            "A file that does not exist gets a new token."
        )
    with contextlib.ExitStack() as stack:
        url = deployment.queue or _own_queue(stack)
        secrets = {"token file": deployment.token_file, "queue": parse_address(url).file}
        exposure.require_hidden([(what, Path(file)) for what, file in secrets.items() if file], exposure.readable())
        token = None if deployment.token_file is None else read_token(deployment.token_file)
        listener = stack.enter_context(bind(deployment.host, deployment.port))
        service = Service(stack.enter_context(Queue(url, patient=True)), settings)
        threads = stack.enter_context(Threads())
        for device in deployment.devices:
            threads.keep_worker(_worker_command(deployment, settings, device), url, device)
        threads.start(functools.partial(_sweep, service))
        app = make_app(service, token)
        importlib.import_module("dbos")  # or the first job would wait for that
        gc.freeze()
        address, workers = listen(listener, deployment.host), count(len(deployment.devices), "worker")
        say(f"The grader is at {address} for {settings.device_type} jobs, with {workers} here.")
        run_app(app, listener, service.waiting.stop, _IDLE_SECONDS)


def _own_queue(stack: contextlib.ExitStack) -> str:
    with explained("make the folder", folder := paths.data_folder() / "api"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    taken = f"Another grade api is using the queue in {folder}. Give this one its own, with --queue sqlite:///FILE."
    stack.enter_context(only_server(folder / "serve.lock", taken))
    return sqlite_url(folder / "queue.db")


def _worker_command(deployment: Deployment, settings: Settings, device: str) -> list[str]:
    if deployment.key:  # A bad key is reported now, and not by a worker that starts again and again.
        load_private_key(deployment.key)
    else:
        ensure_key(paths.personal_key())
    ahead = min(1, deployment.ahead) if device == "cpu" else deployment.ahead
    flags = [f"--ahead={ahead}", *(f"--problems={folder}" for folder in settings.problems)]
    flags += [f"--key={deployment.key}"] * bool(deployment.key)
    return ["worker", *flags, *["--allow-weak-isolation"] * deployment.allow_weak_isolation]


def _sweep(service: Service, stop: threading.Event) -> None:
    while not stop.wait(min(_SWEEP_SECONDS, max(0.2, service.settings.keep_seconds))):
        try:
            service.queue.sweep()
        except GraderError as error:
            log.warning("%s", error)
