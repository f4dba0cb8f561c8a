"""What a worker needs before its first job, quickest refusal first: a key, a GPU of its own, a queue, a fit device."""

import contextlib
import dataclasses
import errno
import os
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence

from grader.core.options import Options
from grader.errors import UsageError
from grader.formats.find import load_problem
from grader.formats.shelf import Shelf
from grader.grading.lineup import Lineup
from grader.grading.machine import gradings_at_once, spare_cores
from grader.grading.phases import Observer
from grader.grading.pool import Pool
from grader.host import devices
from grader.host.gpus import visible_gpus
from grader.queue.address import parse_address
from grader.queue.database import Database
from grader.queue.ledger import Ledger
from grader.queue.runner import Load, Runner
from grader.queue.worker import Worker


def from_shelf(folders: Sequence[str] = ()) -> Load:
    shelf = Shelf(folders, for_worker=True)
    return lambda job: load_problem(shelf.locate(job.problem), case_args=job.case_args, kernel=job.kernel)


@contextlib.contextmanager
def open_worker(
    url: str, key: str | None, options: Options, stop: threading.Event, load: Load, ahead: int | None = None
) -> Iterator[Worker]:
    address = parse_address(url)
    pool = Pool(key)
    pool.load_key()
    gpu = devices.choose(options.device)
    # Never auto: a worker that lost its GPU would go on to grade that GPU's jobs on the CPU.
    device = f"cuda:{visible_gpus().index(gpu)}" if gpu else "cpu"
    with contextlib.ExitStack() as stack:
        if gpu:
            stack.enter_context(claim_gpu(device, gpu.uuid))
        database = stack.enter_context(contextlib.closing(Database(address, create=True)))
        options = dataclasses.replace(options, device=device, compile_cache=False)
        host = stack.enter_context(contextlib.closing(pool)).check_device(options, Observer(cancel=stop))
        name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(4)}"
        card = gpu.uuid if gpu else f"cpu-{socket.gethostname()}"
        ledger = Ledger(database, name, host.device_type, host.device or host.device_type, card)
        gpus = len(visible_gpus()) if gpu else 1  # Each may have a worker, and they share the cores.
        builders = threading.Semaphore(max(1, spare_cores(gpus) // gpus))
        lineup = Lineup([device] * gradings_at_once(device, "ranked", 1)) if gpu else None
        runner = Runner(ledger, pool, options, host, load, stop, builders, lineup)
        yield Worker(runner, (1 if gpu else 0) if ahead is None else ahead)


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
