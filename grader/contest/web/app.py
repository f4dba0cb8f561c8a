"""Puts the routes together, and turns each refusal into a status and a sentence."""

import functools

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from grader.contest.web import accounts, api, organising, pages, popcorn
from grader.contest.web.rendering import POLICY
from grader.contest.web.site import Site
from grader.contest.web.visits import Visit
from grader.core.uploads import over_limit
from grader.errors import GraderError
from grader.report.pages.environment import STATIC
from grader.version import __version__
from grader.web.guard import Guard
from grader.web.replies import json_reply
from grader.web.statuses import explain

_FORM_BYTES = 64 << 10
"""For a form without a file, and for what surrounds a file."""
_FOR_PROGRAMS = ("/api/", "/leaderboards", "/gpus/", "/submission/", "/user/", "/auth/", "/admin/")


def make_app(site: Site) -> FastAPI:
    # FastAPI's own pages of documentation would load scripts from elsewhere.
    app = FastAPI(title=site.contest.config.name, version=__version__, docs_url=None, redoc_url=None)
    app.state.site = site
    for module in (api, pages, accounts, organising, popcorn):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, limit=functools.partial(_limit, site), content_policy=POLICY)
    for kind in (GraderError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    return app


def _limit(site: Site, request: Request) -> tuple[int, str]:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        return _FORM_BYTES + (most := site.contest.config.upload_bytes), str(over_limit(most))
    return _FORM_BYTES, "The request is too large."


async def _refuse(request: Request, error: Exception) -> Response:
    (status, message, headers), url = explain(error), request.url
    is_profile = request.method == "POST" and url.path.endswith("/profile")
    if url.path.startswith(_FOR_PROGRAMS) or is_profile or status == 503:
        response = json_reply({"detail": message}, status)
    elif status == 401:
        asked = str(url) if request.method == "GET" else request.headers.get("referer", "")  # Or the form's page.
        back = asked.removeprefix(str(request.base_url).rstrip("/"))
        response = Visit(request, request.app.state.site).login_page(status, back, message=message)
    else:
        response = Visit(request, request.app.state.site).page("refusal", status, message=message)
    response.headers.update(headers)
    return response
