"""What a worker needs before its first job, quickest refusal first: a key, a GPU of its own, a queue, a fit device."""

import contextlib
import dataclasses
import errno
import socket
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from grader.core.options import Options
from grader.core.problem import Problem
from grader.errors import ProblemError, UsageError
from grader.formats.catalog import Catalog
from grader.formats.find import installed_problems, load_problem
from grader.grading.engine import Engine
from grader.host import devices
from grader.host.gpus import visible_gpus
from grader.host.paths import personal_key
from grader.queue.address import parse_address
from grader.queue.database import Database
from grader.queue.job import Job
from grader.queue.runner import Load, Runner
from grader.queue.worker import Worker
from grader.records.keys import ensure_key, load_private_key


class Shelf:
    """A worker's problems. By name alone, so that neither a job nor the current folder can supply a problem's code."""

    def __init__(self, folders: Sequence[str] = ()) -> None:
        self._catalogs = [Catalog(folder) for folder in folders]

    def load(self, job: Job) -> Problem:
        return load_problem(self.locate(job.problem), case_args=job.case_args, kernel=job.kernel)

    def locate(self, name: str) -> Path:
        """In the folders first, so that they can replace an installed problem."""
        reasons = []
        for number, catalog in enumerate(self._catalogs):
            with contextlib.suppress(UsageError):
                return catalog.find(name)
            self._catalogs[number] = Catalog(catalog.root)  # The problem may have been added since it was read.
            try:
                return self._catalogs[number].find(name)
            except UsageError as error:
                reasons.append(str(error))
        if name in (installed := installed_problems()):
            return installed[name]
        lacking = f"The worker has no problem named {name!r}. It has {', '.join(installed)}."
        raise ProblemError(" ".join(reasons) or lacking)


@contextlib.contextmanager
def open_worker(
    url: str, key: str | None, options: Options, stop: threading.Event, load: Load, ahead: int | None = None
) -> Iterator[Worker]:
    address = parse_address(url)
    private_key = ensure_key(personal_key()) if key is None else load_private_key(key)
    gpu = devices.choose(options.device)
    # Never auto: a worker that lost its GPU would go on to grade that GPU's jobs on the CPU.
    device = f"cuda:{visible_gpus().index(gpu)}" if gpu else "cpu"
    if ahead and not gpu:
        raise UsageError("Only a GPU's worker can build ahead: on a CPU, the builds would disturb the timing.")
    with contextlib.ExitStack() as stack:
        if gpu:
            stack.enter_context(claim_gpu(device, gpu.uuid))
        database = stack.enter_context(contextlib.closing(Database(address, create=True)))
        engine = stack.enter_context(Engine(key))
        runner = Runner(engine, private_key, dataclasses.replace(options, device=device), stop, load)
        card = gpu.uuid if gpu else f"cpu-{socket.gethostname()}"
        yield Worker(database, runner, stop, card, (1 if gpu else 0) if ahead is None else ahead)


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
