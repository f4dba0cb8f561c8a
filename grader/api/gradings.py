"""The grader's own routes."""

import base64
import uuid
from typing import Annotated, Any, Literal, get_type_hints

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.concurrency import run_in_threadpool

from grader.api.service import Served, Service
from grader.core import uploads
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.refusals import Conflict, NotFound
from grader.core.result import Progress
from grader.core.submission import MAIN, MAX_FILE_BYTES, Submission
from grader.core.values import json_value
from grader.errors import ProblemError, UsageError
from grader.formats import parcel
from grader.formats.completion import submission_in
from grader.formats.find import case_arg_texts
from grader.queue.job import JOBS_CHOICES
from grader.queue.turns import Priority
from grader.web.replies import json_reply, refusals

MAX_WAIT_SECONDS = 300
UPLOAD_PATH = "/v1/problems"
_ID = r"^[^/.\x00-\x1f][^/\x00-\x1f]{0,199}$"
"""Any text that can be one part of a URL's path."""
_BYTES = {"type": "string", "format": "binary"}
_Id = Annotated[str, Path(pattern=_ID)]
_Name = Annotated[str, Field(min_length=1, max_length=200)]

router = APIRouter(responses=refusals(401, 403, 422, 503))


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ProblemSource(_Body):
    source: str
    """One Python file, such as a KernelBench problem."""
    filename: _Name = "problem.py"


class UploadedProblem(_Body):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


def _option_fields() -> dict[str, Any]:
    kinds = get_type_hints(Options) | {"cases": Annotated[list[str], Field(max_length=64)]}
    defaults = json_value(Options())
    return {name: (kinds[name], defaults[name]) for name in JOBS_CHOICES if name != "job"}


GradingOptions = create_model("GradingOptions", __base__=_Body, **_option_fields())


class Grading(_Body):
    problem: _Name | ProblemSource | UploadedProblem
    source: str
    """The code, or a model's whole answer."""
    filename: _Name = MAIN
    """Its suffix tells the language."""
    encoding: Literal["text", "base64"] = "text"
    """With base64, `source` is the exact bytes of a file, or of a folder's .zip."""
    id: Annotated[str, Field(pattern=_ID)] | None = None
    """The same ID and request again are one job."""
    options: GradingOptions = GradingOptions()  # type: ignore[valid-type]
    case_args: Annotated[dict[str, bool | int | float | str | None] | list[str], Field(max_length=64)] = []
    kernel: _Name | None = None
    priority: Priority = "normal"
    device_type: _Name | None = None


class Accepted(BaseModel):
    id: str


class Status(BaseModel):
    id: str
    state: Literal["waiting", "running", "finished", "cancelled"]
    workers: int
    place: int | None
    progress: Progress | None
    result: dict[str, Any] | None
    """As `grade schema result` describes it, with `feedback` and `decoy_kernel`."""


@router.post("/v1/gradings", status_code=202, responses=refusals(400, 404, 409, 413, 429))
def submit(body: Grading, service: Served) -> Accepted:
    """Once it has answered, the job is in the database."""
    given: Any = body.problem
    if isinstance(given, ProblemSource):
        given = given.model_dump()
    elif isinstance(given, UploadedProblem):
        given = service.queue.parcel(given.digest)
    asked = service.read_problem(given, case_arg_texts(body.case_args), body.kernel)
    options = Options(job=(job := body.id or uuid.uuid4().hex), **dict(body.options))
    service.submit(_submission(body, asked.problem), asked, options, body.priority, device_type=body.device_type)
    return Accepted(id=job)


def _submission(body: Grading, problem: Problem) -> Submission:
    if body.encoding == "text":
        return submission_in(body.source, problem, body.filename)
    try:
        data = base64.b64decode(body.source, validate=True)
    except ValueError:
        raise UsageError("The source is not base64.") from None
    if body.filename.lower().endswith(".zip"):
        return uploads.read_upload(body.filename, data, MAX_FILE_BYTES)
    return Submission.from_bytes(data, body.filename)


@router.get("/v1/gradings/{id}", response_model=Status, responses=refusals(404))
async def status(id: _Id, service: Served, wait: Annotated[float, Query(ge=0)] = 0) -> Response:
    """Answers as soon as the job has ended, or after `wait` seconds, of which 300 count."""
    found = await service.status(id, min(wait, MAX_WAIT_SECONDS))
    if found.result:
        service.metrics.count(found.result)
    facts = {name: getattr(found, name) for name in ("state", "workers", "place", "progress")}
    return json_reply({"id": id, **facts, "result": found.result and found.result.to_json(for_training=True)})


@router.get("/v1/gradings/{id}/record", response_model=dict[str, Any], responses=refusals(404))
def record(id: _Id, service: Served) -> Response:
    if (found := service.queue.status(id)).record is None:
        raise NotFound(f"The job {id!r} has no record: it is {found.state}.")
    return json_reply(found.record)


@router.delete("/v1/gradings/{id}", responses=refusals(404, 409))
def cancel(id: _Id, service: Served) -> dict[str, str]:
    if not service.queue.cancel(id):
        raise Conflict(f"The job {id!r} had finished, and keeps its record.")
    return {"id": id, "state": "cancelled"}


@router.post(
    UPLOAD_PATH,
    status_code=201,
    responses=refusals(413),
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {"schema": _BYTES}}}},
)
async def upload(
    request: Request, service: Served, path: str | None = None, name: str | None = None
) -> UploadedProblem:
    """Stores a zip of a problem in any format. `path` is its place in the zip, if that holds several."""
    return UploadedProblem(digest=await run_in_threadpool(_store, service, await request.body(), path, name))


def _store(service: Service, data: bytes, path: str | None, name: str | None) -> str:
    sent = parcel.Parcel(files=uploads.unzip("The upload", data, parcel.MAX_BYTES), path=path, name=name)
    try:
        sent.check()
    except ProblemError as error:
        raise UsageError(str(error)) from None
    service.queue.store(sent, service.settings.keep_seconds)
    return sent.digest
