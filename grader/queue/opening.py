"""What a worker needs before its first job, quickest refusal first: a key, a GPU of its own, a queue, a fit device."""

import contextlib
import dataclasses
import errno
import socket
import threading
from collections.abc import Iterator

from grader.clerk.engine import Engine
from grader.core.options import Options
from grader.errors import UsageError
from grader.host import devices
from grader.host.gpus import visible_gpus
from grader.host.paths import personal_key
from grader.queue.address import parse_address
from grader.queue.database import Database
from grader.queue.runner import Runner
from grader.queue.worker import Worker
from grader.records.keys import ensure_key, load_private_key


@contextlib.contextmanager
def open_worker(url: str, key: str | None, options: Options, stop: threading.Event) -> Iterator[Worker]:
    address = parse_address(url)
    private_key = ensure_key(personal_key()) if key is None else load_private_key(key)
    gpu = devices.choose(options.device)
    # Never auto: a worker that lost its GPU would go on to grade that GPU's jobs on the CPU.
    device = f"cuda:{visible_gpus().index(gpu)}" if gpu else "cpu"
    with contextlib.ExitStack() as stack:
        if gpu:
            stack.enter_context(claim_gpu(device, gpu.uuid))
        database = stack.enter_context(contextlib.closing(Database(address, create=True)))
        engine = stack.enter_context(Engine(key))
        yield Worker(database, Runner(engine, private_key, dataclasses.replace(options, device=device), stop), stop)


@contextlib.contextmanager
def claim_gpu(device: str, identity: str) -> Iterator[None]:
    """Hold a name in the abstract socket namespace: all users share it, and it is freed however the worker ends."""
    with socket.socket(socket.AF_UNIX) as holder:
        try:
            holder.bind(f"\0kernel-grader-worker-{identity}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise UsageError(f"Another worker is using {device}. Give each its own GPU with --device cuda:N.") from None
        yield
