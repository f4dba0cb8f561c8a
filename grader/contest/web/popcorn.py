"""The routes that popcorn-cli needs to submit and to list. It sends the `cli_id` of ~/.popcorn.yaml: here, a token."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from fastapi.security import APIKeyHeader
from starlette.concurrency import run_in_threadpool

from grader.contest import times
from grader.contest.rules import entries, people
from grader.contest.rules.entries import ContestEntry, Mode
from grader.contest.rules.people import User
from grader.contest.web.site import Site, TheSite
from grader.core.refusals import Forbidden, NotFound
from grader.core.result import Result
from grader.core.text import one_line, plain
from grader.report.popcorn import profile_text
from grader.web.replies import json_reply, refusals

router = APIRouter(tags=["popcorn-cli"], responses=refusals(401, 403, 404, 422))
CliId = Annotated[str | None, Depends(APIKeyHeader(name="X-Popcorn-Cli-Id", auto_error=False))]
_POLL_SECONDS, _POLLS_PER_STATUS = 0.25, 40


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
    mode: Literal["test", "benchmark", "leaderboard"],
    file: UploadFile,
) -> Response:
    """A benchmark is timed, but not ranked."""
    number = _enter(request, site, site.holder(token), name, gpu, "ranked" if mode == "leaderboard" else mode, file)
    return json_reply({"details": {"id": number}, "status": "accepted"}, 202)


@router.post("/{name}/{gpu}/profile", response_class=StreamingResponse, responses=refusals(400, 413, 429))
def profile(request: Request, site: TheSite, token: CliId, name: str, gpu: str, file: UploadFile) -> Response:
    """Server-sent events: `status` while it waits, and then `result` or `error`."""
    events = _follow(site, user := site.holder(token), _enter(request, site, user, name, gpu, "profile", file))
    return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


@router.api_route("/auth/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
@router.post("/user/join", include_in_schema=False)
def register() -> Response:
    raise Forbidden("This contest has its own tokens. Get yours on its site, and put it in ~/.popcorn.yaml as cli_id.")


@router.delete("/user/submissions/{id}", include_in_schema=False)
def delete() -> Response:
    raise Forbidden("This contest keeps every entry. Ask its organiser to take one off the board.")


@router.api_route("/admin/{rest:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
def administer() -> Response:
    raise Forbidden("This contest is managed on its site, and with `grade contest`.")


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
    result, summary = entries.result_of(site.contest, entry), _summary(site, entry)
    state, error = site.in_queue(entry).state, _error(entry, result)
    status = "failed" if error else {"waiting": "pending", "finished": "succeeded"}.get(state, state)
    if result and entry.mode == "benchmark":  # The client shows nothing but the runs.
        timed = ((one_line(case.name), case.time_us / 1e6) for case in result.cases if case.time_us)
        summary["runs"] += [summary["runs"][0] | {"mode": f"benchmark: {name}", "score": time} for name, time in timed]
    code = entries.submission_of(site.contest, entry.id).source if entry.owner == user.id else ""
    return json_reply(summary | {"user_id": entry.user, "code": code, "job": {"status": status, "error": error}})


def _enter(request: Request, site: Site, user: User, name: str, gpu: str, mode: Mode, file: UploadFile) -> int:
    if gpu.lower() != site.dispatcher.device_type.lower():
        raise NotFound(f"This contest runs on {site.dispatcher.device_type}, not on {gpu[:40]!r}.")
    return site.enter(request, user, name, mode, file)


def _error(entry: ContestEntry, result: Result | None) -> str | None:
    """Of a failure, the client shows no other text."""
    if result is not None and not result.accepted:
        return plain(f"{result.verdict}: {result.message}")
    return "The organiser cancelled this entry." if entry.state == "cancelled" else None


async def _follow(site: Site, user: User, number: int) -> AsyncIterator[str]:
    polls = 0
    while (entry := await run_in_threadpool(entries.own_entry, site.contest, user, number)).state == "waiting":
        if polls % _POLLS_PER_STATUS == 0:
            yield _event("status", {"message": f"Entry {number} has not finished yet."})
        polls += 1
        await asyncio.sleep(_POLL_SECONDS)
    result = await run_in_threadpool(entries.result_of, site.contest, entry)
    if (error := _error(entry, result)) or result is None:
        yield _event("error", {"detail": error})
        return
    reports = {one_line(case.name): profile_text(case) for case in result.cases if case.profile}
    keys: dict[str, object] = {"benchmark-count": len(reports)}
    for index, (name, text) in enumerate(reports.items()):
        keys |= {f"benchmark.{index}.spec": name, f"benchmark.{index}.report": base64.b64encode(text.encode()).decode()}
    run = {"profile": {"profiler": "torch"}, "run": {"stdout": plain(result.log), "result": keys}}
    yield _event("result", {"results": [{"runs": {"profile": run}}], "reports": reports})


def _event(kind: str, data: object) -> str:
    """In ASCII, since the client decodes each piece of the stream by itself."""
    return f"event: {kind}\ndata: {json.dumps(data)}\n\n"


def _visitor(site: Site, token: str | None) -> User | None:
    """An ID from another server still lists a public contest."""
    return people.identify(site.contest, token, "token")


def _summary(site: Site, entry: ContestEntry) -> dict[str, Any]:
    run = {
        "mode": "leaderboard" if entry.mode == "ranked" else entry.mode,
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
