"""Puts the routes together, and turns each refusal into a status and a sentence."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from grader.contest.web import accounts, api, organising, pages, popcorn
from grader.contest.web.guard import Guard
from grader.contest.web.replies import json_reply
from grader.contest.web.site import Site
from grader.contest.web.statuses import explain
from grader.contest.web.visits import Visit
from grader.errors import GraderError
from grader.report.pages.environment import STATIC
from grader.version import __version__

_FOR_PROGRAMS = ("/api/", "/leaderboards", "/gpus/", "/submission/", "/user/", "/auth/", "/admin/")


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
