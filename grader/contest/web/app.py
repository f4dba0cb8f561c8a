"""Puts the routes together, and turns each refusal into a status and a sentence."""

import logging
import math
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from grader.contest.refusals import Forbidden, NameTaken, NotFound, NotSignedIn, TooMany
from grader.contest.web import accounts, api, organising, pages, popcorn
from grader.contest.web.guard import Guard
from grader.contest.web.rendering import STATIC
from grader.contest.web.replies import json_reply
from grader.contest.web.site import Site
from grader.contest.web.visits import Visit
from grader.core.files import TooLarge
from grader.core.text import one_line
from grader.errors import DiskError, GraderError, UsageError
from grader.version import __version__

_STATUSES = {NotSignedIn: 401, Forbidden: 403, NotFound: 404, NameTaken: 409, TooLarge: 413, TooMany: 429}
_FOR_PROGRAMS = ("/api/", "/leaderboards", "/gpus/", "/submission/", "/user/")
log = logging.getLogger(__name__)


def make_app(site: Site) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from elsewhere.
    app = FastAPI(title=site.contest.config.name, version=__version__, docs_url=None, redoc_url=None)
    app.state.site = site
    for module in (api, pages, accounts, organising, popcorn):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, contest=site.contest)
    for kind in (GraderError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    status, message, headers = _explain(error)
    if request.url.path.startswith(_FOR_PROGRAMS) or status == 503:
        response = json_reply({"detail": message}, status)
    else:
        visit = Visit(request, request.app.state.site)
        response = visit.page("login" if status == 401 else "refusal", status, message=message)
    response.headers.update(headers)
    return response


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    if isinstance(error, HTTPException):
        message = "There is nothing at this address." if error.status_code == 404 else error.detail
        return error.status_code, message, error.headers or {}
    if isinstance(error, RequestValidationError):
        faults = (f"{one_line(str(each['loc'][-1]))[:40]}: {each['msg']}." for each in error.errors()[:5])
        return 422, " ".join(faults), {}
    if isinstance(error, TooMany):
        return 429, str(error), {"Retry-After": str(max(1, math.ceil(error.retry_seconds)))}
    if isinstance(error, UsageError) and not isinstance(error, DiskError):
        status = _STATUSES.get(type(error), 422)
        return status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    log.error("%s", error)  # It may name the server's files.
    return 503, "The site cannot do this now. Try again, and tell the organiser if it lasts.", {"Retry-After": "5"}
