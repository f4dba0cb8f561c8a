"""The routes that popcorn-cli needs to submit and to list. It sends the `cli_id` of ~/.popcorn.yaml: here, a token."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response, UploadFile
from fastapi.security import APIKeyHeader

from grader.contest import entries, people, times
from grader.contest.entries import Entry
from grader.contest.people import User
from grader.contest.refusals import NotFound
from grader.contest.web.replies import json_reply
from grader.contest.web.schemas import refusals
from grader.contest.web.site import Site, TheSite
from grader.core.text import plain

router = APIRouter(tags=["popcorn-cli"], responses=refusals(401, 403, 404, 422))
CliId = Annotated[str | None, Depends(APIKeyHeader(name="X-Popcorn-Cli-Id", auto_error=False))]


@router.get("/leaderboards")
def leaderboards(site: TheSite, token: CliId) -> Response:
    listed = map(site.contest.listed, entries.visible_problems(site.contest, _visitor(site, token)))
    return json_reply([{"name": each.name, "description": each.problem.statement, "task": {}} for each in listed])


@router.get("/gpus/{name}")
def gpus(site: TheSite, token: CliId, name: str) -> Response:
    entries.visible_problem(site.contest, _visitor(site, token), name)
    return json_reply([site.dispatcher.device_type])


@router.post("/submission/{name}/{gpu}/{mode}", status_code=202, responses=refusals(400, 413, 429))
def submit(
    request: Request,
    site: TheSite,
    token: CliId,
    name: str,
    gpu: str,
    mode: Literal["test", "leaderboard"],
    file: UploadFile,
) -> Response:
    """There is no benchmark mode, since every timed entry is ranked."""
    user = site.holder(token)
    if gpu.lower() != site.dispatcher.device_type.lower():
        raise NotFound(f"This contest runs on {site.dispatcher.device_type}, not on {gpu[:40]!r}.")
    number = site.enter(request, user, name, "test" if mode == "test" else "ranked", file)
    return json_reply({"details": {"id": number}, "status": "accepted"}, 202)


@router.get("/user/submissions")
def submissions(
    site: TheSite, token: CliId, leaderboard: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> Response:
    user, problem = site.holder(token), leaderboard and site.contest.listed(leaderboard).name
    own = entries.list_entries(site.contest, user=user, problem=problem or None, limit=limit)
    return json_reply([_summary(site, entry) for entry in own])


@router.get("/user/submissions/{id}")
def submission(site: TheSite, token: CliId, id: str) -> Response:
    entry = entries.own_entry(site.contest, user := site.holder(token), id)
    result = entries.result_of(site.contest, entry)
    job: dict[str, str | None]
    if result is not None and not result.accepted:  # The error is the only text that the client shows.
        job = {"status": "failed", "error": plain(f"{result.verdict}: {result.message}")}
    elif entry.state == "cancelled":
        job = {"status": "failed", "error": "The organiser cancelled this entry."}
    else:
        state = site.standing(entry).state
        job = {"status": {"waiting": "pending", "finished": "succeeded"}.get(state, state), "error": None}
    code = entries.submission_of(site.contest, entry.id).source if entry.user == user.name else ""
    return json_reply(_summary(site, entry) | {"user_id": entry.user, "code": code, "job": job})


def _visitor(site: Site, token: str | None) -> User | None:
    """An ID from another server still lists a public contest."""
    return people.identify(site.contest, token, "token")


def _summary(site: Site, entry: Entry) -> dict[str, Any]:
    run = {
        "mode": "test" if entry.mode == "test" else "leaderboard",
        "secret": False,
        "runner": site.dispatcher.device_type,
        "gpu_type": site.dispatcher.device_type,
        "score": entry.score_us and entry.score_us / 1e6,
        "passed": entry.verdict == "accepted",
        "start_time": None,
        "end_time": None,
    }
    names = list(site.contest.config.problems)
    return {
        "id": entry.id,
        "leaderboard_id": names.index(entry.problem) + 1 if entry.problem in names else 0,
        "leaderboard_name": entry.problem,
        "file_name": entry.file_name,
        "submission_time": times.iso(entry.received),
        "done": entry.state != "waiting",
        "runs": [run] if entry.verdict else [],
    }
