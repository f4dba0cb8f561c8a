"""Grades samples on this machine: cores build the coming ones while each device grades one."""

import concurrent.futures
import contextlib
import dataclasses
import queue
import re
import threading
import weakref
from collections.abc import Generator, Iterable, Iterator, Sequence

from grader.batch import machine
from grader.batch.sample import Graded, Work
from grader.build.stage import Build
from grader.core.options import Options
from grader.core.result import Result, Verdict
from grader.errors import Cancelled, DiskError, GraderError, ProblemError, UsageError
from grader.grading.engine import Engine, Observer
from grader.host import devices
from grader.records.record import sign_record

MAX_JOBS = 1024
_NEEDS_A_GPU = re.compile(r"(?i)cuda|nvcc|nvidia")
_Running = set[concurrent.futures.Future[Graded]]


class Local:
    """For one batch. `jobs` samples are built at once."""

    def __init__(self, engine: Engine, options: Options, device_names: Sequence[str], jobs: int | None) -> None:
        if options.mode == "profile":
            raise UsageError("Each sample of a batch gets a signed record, and profile mode makes none.")
        if jobs is not None and not 0 < jobs <= MAX_JOBS:
            raise UsageError(f"The number of jobs must be from 1 to {MAX_JOBS}, not {jobs}.")
        self.engine, self._options, self._devices = engine.for_strangers(), options, machine.name_devices(device_names)
        self._fell_back = self._devices == ["cpu"] and "cpu" not in device_names
        self.device_type = devices.device_type(self._devices[0])
        self.key = machine.signing_key(engine)
        self._jobs = jobs or machine.spare_cores(len(self._devices))
        self._builders = threading.Semaphore(self._jobs)
        self._free: queue.SimpleQueue[str] = queue.SimpleQueue()
        for name in self._devices * min(machine.gradings_at_once(name, options, self._jobs) for name in self._devices):
            self._free.put(name)
        self._ahead = 2 * self._jobs + self._free.qsize()
        engine.warm_up(self._devices[0])
        self._stop = threading.Event()
        self._observer = Observer(cancel=self._stop)

    def admit(self, work: Work) -> None:
        """Raises `UsageError` if it is meant for a GPU, and the batch is on the CPU only for lack of one."""
        if self._fell_back and work.submission:
            machine.require_gpu_for(work.submission, work.id)

    def grade(self, works: Iterable[Work]) -> Generator[Graded, None, None]:
        """In the order in which they finish. Raises `GraderError` if a device is unfit, and then blames no sample.

        It reads only far enough ahead to keep the builders and the devices busy. Closing it stops what is running.
        """
        running: _Running = set()
        stop = weakref.finalize(self, _stop, self._stop, running)  # Python's exit calls it too
        try:
            for work in works:
                self.admit(work)
                running.add(self._start(work))
                yield from _finished(running, wait=len(running) >= self._ahead)
            while running:
                yield from _finished(running, wait=True)
        finally:
            stop()

    def _start(self, work: Work) -> concurrent.futures.Future[Graded]:
        """On a daemon thread. Python's exit would wait for an executor's, before anything could stop them."""
        future: concurrent.futures.Future[Graded] = concurrent.futures.Future()

        def run() -> None:
            try:
                future.set_result(self._grade(work))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="batch", daemon=True).start()
        return future

    def _grade(self, work: Work) -> Graded:
        options = dataclasses.replace(self._options, job=str(work.id), device=self._devices[0])
        if work.refusal:
            result = work.ungraded(*work.refusal, options, self.device_type)
        else:
            build = self._build(work, options)
            with self._free_device() as device:
                options = dataclasses.replace(options, device=device)
                result = self._judge(work, options, build)
                if result.verdict is Verdict.GRADER_ERROR:
                    self._check_device(options.device)
                    result = self._judge(work, options, None)
            if _lacked_a_gpu(result):
                why = f"It failed in CUDA code, and this batch is on the CPU. {result.message}"
                result = work.ungraded(Verdict.GRADER_ERROR, why, options, self.device_type)
        return Graded(work.id, result, sign_record(result, self.key), work.scope)

    @contextlib.contextmanager
    def _free_device(self) -> Iterator[str]:
        name = self._free.get()
        try:
            yield name
        finally:
            self._free.put(name)

    def _build(self, work: Work, options: Options) -> Build | None:
        """None if building raised. Judging then builds for itself, and reports whatever that raises."""
        assert work.submission and work.problem
        with self._builders, contextlib.suppress(Exception):
            return self.engine.build(work.submission, work.problem, options, self._observer)
        return None

    def _judge(self, work: Work, options: Options, build: Build | None) -> Result:
        assert work.submission and work.problem
        try:
            return self.engine.judge(work.submission, work.problem, options, self._observer, build=build)
        except (Cancelled, DiskError):
            raise
        except ProblemError as error:
            return work.ungraded(Verdict.PROBLEM_ERROR, str(error), options, self.device_type)
        except Exception as error:  # Whatever one sample sets off, the others must still be graded.
            message = str(error) if isinstance(error, GraderError) else f"The grader failed: {error!r}."
            return work.ungraded(Verdict.GRADER_ERROR, message, options, self.device_type)

    def _check_device(self, name: str) -> None:
        """A lost GPU or a full disk would otherwise fail every remaining sample in turn."""
        self.engine.check_device(name, allow_weak_isolation=self._options.allow_weak_isolation, observer=self._observer)


def _lacked_a_gpu(result: Result) -> bool:
    """A sample could feign it, and would still count as failed."""
    crashed = result.verdict in (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR)
    return crashed and result.options.device == "cpu" and bool(_NEEDS_A_GPU.search(result.message))


def _stop(cancel: threading.Event, running: _Running) -> None:
    cancel.set()
    concurrent.futures.wait(running)


def _finished(running: _Running, *, wait: bool) -> Generator[Graded, None, None]:
    """Takes them out of `running`. A failure is raised only after the results that came with it."""
    done = concurrent.futures.wait(running, None if wait else 0, concurrent.futures.FIRST_COMPLETED).done
    running -= done
    for future in sorted(done, key=lambda future: future.exception() is not None):
        yield future.result()
