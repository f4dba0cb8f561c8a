"""What the routes share: the problems that requests may name, and the way from a request to a job and back."""

import contextlib
import functools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from grader.api.metrics import Metrics
from grader.api.waiting import Waiting
from grader.core.files import TooLarge
from grader.core.options import Options
from grader.core.problem import Problem, select_cases
from grader.core.submission import Submission
from grader.errors import ProblemError, UsageError
from grader.formats.find import load_problem
from grader.formats.parcel import Parcel
from grader.formats.shelf import Shelf
from grader.queue import JobStatus, Queue
from grader.queue.database import OPEN
from grader.queue.job import QueuedJob, name_for_a_job
from grader.queue.turns import Priority

MAX_TIMEOUT = 3600


@dataclass(frozen=True, kw_only=True)
class Settings:
    problems: Sequence[str]
    device_type: str
    max_waiting: int
    keep_seconds: float
    gym_case_args: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Asked:
    """A request's problem, which has been read here so that a bad one is refused at once."""

    problem: Problem
    name: str
    parcel: Parcel | None
    """None if it is too large to travel."""
    case_args: tuple[str, ...]
    kernel: str | None


class Service:
    def __init__(self, queue: Queue, settings: Settings) -> None:
        self.queue, self.settings, self.waiting = queue, settings, Waiting(queue)
        self.metrics = Metrics(queue, self.waiting)
        self._shelf = Shelf(settings.problems, for_worker=True)
        self._writing = threading.Lock()  # SQLite's own turns are taken by sleeping and trying again.

    def read_problem(
        self, given: str | Mapping[str, str] | Parcel, case_args: Sequence[str], kernel: str | None = None
    ) -> Asked:
        """A name is only ever looked up among the server's problems, and never opened as a path."""
        load = functools.partial(load_problem, case_args=case_args, kernel=kernel)
        parcel = None
        try:
            if isinstance(given, str):
                problem, name = load(self._shelf.locate(given)), given
                with contextlib.suppress(TooLarge):
                    parcel = Parcel.of(problem)
            else:
                problem = load(parcel := given if isinstance(given, Parcel) else Parcel.from_source(given))
                name = name_for_a_job(problem.name)
        except ProblemError as error:
            raise UsageError(str(error)) from None
        return Asked(problem=problem, name=name, parcel=parcel, case_args=tuple(case_args), kernel=kernel)

    def submit(
        self,
        submission: Submission,
        asked: Asked,
        options: Options,
        priority: Priority,
        *,
        device_type: str | None = None,
        label: str | None = None,
    ) -> None:
        if asked.problem.cases:
            select_cases(asked.problem.cases, options.cases)
        if (options.timeout or 0) > MAX_TIMEOUT:
            raise UsageError(f"The timeout may be at most {MAX_TIMEOUT} seconds.")
        job = QueuedJob(
            submission=submission,
            problem=asked.name,
            device_type=device_type or self.settings.device_type,
            options=options,
            case_args=asked.case_args,
            kernel=asked.kernel,
            problem_sha256=None if asked.problem.foreign else asked.problem.sha256,
            parcel=asked.parcel.digest if asked.parcel else None,
        )
        keep, most = self.settings.keep_seconds, self.settings.max_waiting
        with self._writing:
            self.queue.add(job, priority, asked.parcel, keep=keep, max_waiting=most, label=label)

    async def status(self, job: str, wait: float = 0) -> JobStatus:
        """Once the job has ended, or after `wait` seconds."""
        status = await run_in_threadpool(self.queue.status, job)
        if wait and status.state in OPEN:
            await self.waiting.until_ended(job, wait)
            status = await run_in_threadpool(self.queue.status, job)
        return status


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service_of)]
