"""Puts the routes together, behind their guards."""

import prometheus_client
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from grader.api import gradings, kernelgym
from grader.api.access import Access
from grader.api.metrics import Metered
from grader.api.service import Served, Service
from grader.core.files import MIB
from grader.errors import GraderError
from grader.formats import parcel
from grader.version import __version__
from grader.web.guard import Guard
from grader.web.replies import refusals
from grader.web.statuses import refusal

MAX_JSON_BYTES = 16 * MIB

router = APIRouter(responses=refusals(401, 403, 503))


@router.get("/health")
def health(service: Served) -> dict[str, str | int]:
    """200 while the queue takes jobs. They are graded once `workers` is above 0."""
    kind = service.settings.device_type
    names = ((each.device_type, each.model, each.card) for each in service.queue.workers())
    workers = sum(kind.lower() in map(str.lower, each) for each in names)
    return {"status": "ok", "version": __version__, "device_type": kind, "workers": workers}


@router.get("/metrics", response_class=Response)
def metrics(service: Served) -> Response:
    text = prometheus_client.generate_latest(service.metrics.registry)
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)


def make_app(service: Service, token: bytes | None) -> FastAPI:
    app = FastAPI(title="kernel-grader", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.service = service
    for each in (gradings.router, kernelgym.router, router):
        app.include_router(each)
    app.add_middleware(Access, token=token)
    app.add_middleware(Guard, limit=_limit)
    app.add_middleware(Metered, metrics=service.metrics)
    for kind in (GraderError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


def _limit(request: Request) -> tuple[int, str]:
    most = parcel.MAX_BYTES if request.scope["path"] == gradings.UPLOAD_PATH else MAX_JSON_BYTES
    return most, f"The request is over the limit of {most // MIB} MiB."


async def _refuse(request: Request, error: Exception) -> Response:
    is_json = "json" in request.headers.get("content-type", "")
    if isinstance(error, RequestValidationError) and isinstance(error.body, bytes) and not is_json:
        error = HTTPException(422, "Send JSON, with the header Content-Type: application/json.")
    response = refusal(error)
    if response.status_code == 422 and request.scope["path"].startswith(kernelgym.PATHS):
        response.status_code = 400
    return response
