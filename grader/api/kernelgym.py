"""KernelGYM's three routes, as its trainers' reward client uses them."""

import hashlib
import uuid
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from grader.api.service import MAX_TIMEOUT, Served, Service
from grader.batch import PRECISION
from grader.core.options import Options
from grader.core.refusals import Conflict, NotFound
from grader.core.result import Result, Verdict
from grader.core.submission import Submission
from grader.formats.completion import code_in
from grader.queue import JobStatus
from grader.queue.database import OPEN
from grader.queue.turns import Priority
from grader.web.replies import refusals

PATHS = ("/evaluate", "/status/", "/results/")
_TaskId = Annotated[str, Path(min_length=1, max_length=100)]
_TaskStatus = Literal["pending", "processing", "completed", "failed", "timeout"]
_TOLERANCES = ("atol=0.01", "rtol=0.01")
_NOT_TIMED = -1.0
_LOOK_UP_SECONDS = 5.0
_STATES: dict[str, _TaskStatus] = {"waiting": "pending", "running": "processing", "cancelled": "failed"}
_ENDINGS: dict[Verdict, tuple[_TaskStatus, str | None]] = {
    Verdict.ACCEPTED: ("completed", None),
    Verdict.WRONG_ANSWER: ("completed", "CORRECTNESS_ERROR"),
    Verdict.RULE_VIOLATION: ("completed", "CORRECTNESS_ERROR"),
    Verdict.RUNTIME_ERROR: ("completed", "RUNTIME_ERROR"),
    Verdict.MEMORY_LIMIT: ("completed", "RESOURCE_ERROR"),
    Verdict.TIME_LIMIT: ("timeout", "TIMEOUT_ERROR"),
    Verdict.BUILD_ERROR: ("failed", "COMPILATION_ERROR"),
    Verdict.PROBLEM_ERROR: ("failed", "VALIDATION_ERROR"),
    Verdict.GRADER_ERROR: ("failed", "SYSTEM_ERROR"),
}

router = APIRouter(tags=["KernelGYM"], responses=refusals(400, 401, 403, 404, 503))


class Task(BaseModel):
    """Other keys are ignored, such as the back end and the numbers of trials, which the grader finds for itself."""

    task_id: Annotated[str, Field(min_length=1, max_length=100)]
    reference_code: str
    kernel_code: str
    entry_point: Annotated[str, Field(pattern="^[A-Za-z_][A-Za-z0-9_]{0,99}$")] = "Model"
    timeout: Annotated[float, Field(gt=0, le=MAX_TIMEOUT)] = 300
    priority: Priority = "normal"
    force_refresh: bool = False
    reference_backend: str | None = None
    run_performance: bool | None = None
    measure_performance: bool | None = None
    detect_decoy_kernel: bool | None = None
    enable_profiling: bool | None = None


class TaskStatus(BaseModel):
    task_id: str
    status: _TaskStatus
    error_message: str | None = None


class TaskResult(TaskStatus):
    compiled: bool = False
    correctness: bool = False
    decoy_kernel: bool = False
    reference_runtime: float = _NOT_TIMED
    kernel_runtime: float = _NOT_TIMED
    speedup: float = 0.0
    metadata: dict[str, Any] = {}
    error_code: str | None = None


@router.post("/evaluate", responses=refusals(413, 429))
async def evaluate(task: Task, request: Request, service: Served) -> TaskResult:
    """Answers once the task has ended. The task goes on if the caller leaves."""
    job = await run_in_threadpool(_start, task, service)
    while (status := await service.status(job, _LOOK_UP_SECONDS)).state in OPEN:
        if service.waiting.stopped or await request.is_disconnected():
            raise HTTPException(503, "The server is stopping. Send the task again.", {"Retry-After": "5"})
    if status.result:
        service.metrics.count(status.result)
    return _result(task.task_id, status)


@router.get("/status/{task_id:path}")
def task_status(task_id: _TaskId, service: Served) -> TaskStatus:
    return _result(task_id, _status(task_id, service))


@router.get("/results/{task_id:path}")
def task_result(task_id: _TaskId, service: Served) -> TaskResult:
    if (status := _status(task_id, service)).state in OPEN:
        raise NotFound(f"The task {task_id!r} has no result yet.")
    return _result(task_id, status)


def _label(task_id: str) -> str:
    """A task's ID may be any text, and may have several jobs, of which the last counts."""
    return f"kernelgym-{hashlib.sha256(task_id.encode()).hexdigest()[:32]}"


def _status(task_id: str, service: Service) -> JobStatus:
    if (job := service.queue.last_with_label(_label(task_id))) is None:
        raise NotFound(f"There is no task {task_id!r}.")
    return service.queue.status(job)


def _start(task: Task, service: Service) -> str:
    job = label = _label(task.task_id)
    if earlier := service.queue.last_with_label(label):
        if not task.force_refresh:
            return earlier
        job = f"{label}-{uuid.uuid4().hex[:12]}"
    reference, entry = task.reference_code, task.entry_point
    code = code_in(task.kernel_code, f"{entry}New")
    if entry != "Model":
        reference, code = f"{reference}\n\nModel = {entry}\n", f"{code}\n\nModelNew = {entry}New\n"
    asked = service.read_problem({"source": reference}, service.settings.gym_case_args or _TOLERANCES)
    timed = task.measure_performance if task.run_performance is None else task.run_performance
    options = Options(
        job=job,
        mode="test" if timed is False else "ranked",
        precision=PRECISION,
        timeout=task.timeout,
        baseline="torch.compile" if "compile" in (task.reference_backend or "").lower() else "reference",
        kernel_share=(task.detect_decoy_kernel, task.enable_profiling) != (False, False),
    )
    with suppress(Conflict):  # Another request has just taken the ID.
        service.submit(Submission.from_source(code), asked, options, task.priority, label=label)
    return job


def _result(task_id: str, status: JobStatus) -> TaskResult:
    if (result := status.result) is None:
        message = "The task was cancelled." if status.state == "cancelled" else None
        return TaskResult(task_id=task_id, status=_STATES[status.state], error_message=message)
    ending, code = _ENDINGS[result.verdict]
    return TaskResult(
        task_id=task_id,
        status=ending,
        compiled=ending != "failed",
        correctness=result.accepted,
        decoy_kernel=bool(result.decoy_kernel),
        reference_runtime=result.baseline_us / 1000 if result.baseline_us else _NOT_TIMED,
        kernel_runtime=result.score_us / 1000 if result.score_us else _NOT_TIMED,
        speedup=result.speedup or 0.0,
        metadata={"job": status.job, **_metadata(result)},
        error_message=None if result.accepted else result.feedback,
        error_code=code,
    )


def _metadata(result: Result) -> dict[str, Any]:
    facts: dict[str, Any] = {"verdict": result.verdict, "hardware": result.host.device, "feedback": result.feedback}
    if advice := result.advice:
        facts["num_custom_kernels"], facts["num_total_kernels"] = advice.own_launches, advice.launches
        facts["custom_kernel_cuda_time_in_profiling_us"] = advice.own_us
        facts["total_kernel_run_time_in_profiling_us"] = advice.gpu_us
    return facts
