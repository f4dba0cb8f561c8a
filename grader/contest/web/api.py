"""The routes under /api/v1. They take a bearer token and never a cookie, so no other site can forge a request."""

import dataclasses
from typing import Annotated, Any
from urllib.parse import quote

import orjson
from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from grader.contest import times
from grader.contest.rules import acts, entries, public_records
from grader.contest.rules.entries import ContestEntry, Mode
from grader.contest.rules.people import User
from grader.contest.rules.standings import LiveBoard, LiveRow
from grader.contest.web import schemas
from grader.contest.web.site import Site, TheSite
from grader.core.uploads import as_upload
from grader.web.replies import download, json_reply, refusals

router = APIRouter(prefix="/api/v1", responses=refusals(401, 422))
Before = Annotated[int | None, Query(ge=1, le=2**53, description="Only entries with a lower ID.")]


async def _token(
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str | None:
    return given.credentials if given else None


Token = Annotated[str | None, Depends(_token)]


@router.post("/entries", status_code=202, response_model=schemas.Received, responses=refusals(400, 403, 404, 413, 429))
def enter(
    request: Request,
    site: TheSite,
    token: Token,
    file: UploadFile,
    problem: Annotated[str, Form()],
    mode: Annotated[Mode, Form()] = "ranked",
) -> Response:
    """Enter one source file, or a zipped folder. Once this has answered 202, the entry cannot be lost."""
    return json_reply(schemas.Received(site.enter(request, site.holder(token), problem, mode, file)), 202)


@router.get("/boards/{problem}", response_model=schemas.ProblemBoard, responses=refusals(403, 404))
async def board(site: TheSite, token: Token, problem: str, cases: bool = False) -> Response:
    """Best first. With `cases`, each entry has the time of each case too."""
    user = _visitor(site, token)
    found = await site.board(entries.visible_problem(site.contest, user, problem)[0].name, user)
    return json_reply(found.once(("json", cases), lambda: orjson.dumps(_board(found, cases))))


@router.get("/boards/{problem}/records/{id}", response_model=dict[str, Any], responses=refusals(403, 404))
def public_record(site: TheSite, token: Token, problem: str, id: int) -> Response:
    """A record that the board rests on, without what its submission printed. It verifies against /key.pub."""
    return json_reply(public_records.on_board(site.contest, site.board_now(problem, _visitor(site, token)), id))


@router.get("/entries/{id}", response_model=schemas.EntryStatus, responses=refusals(404))
def entry(site: TheSite, token: Token, id: str) -> Response:
    """For its owner or an organiser."""
    found = entries.own_entry(site.contest, site.holder(token), id)
    result = entries.result_of(site.contest, found)
    facts = _summary(found) | vars(site.in_queue(found))
    return json_reply(schemas.EntryStatus(**facts, result=result.to_json() if result else None))


@router.get("/entries/{id}/record", response_model=dict[str, Any], responses=refusals(404))
def record(site: TheSite, token: Token, id: str) -> Response:
    """The signed record of the entry's latest grading, which `grade verify` checks against /key.pub."""
    return json_reply(entries.record_of(site.contest, entries.own_entry(site.contest, site.holder(token), id)))


@router.get("/entries/{id}/source", response_class=Response, responses=refusals(404))
def source(site: TheSite, token: Token, id: str) -> Response:
    """The file as it was entered, or a zip of the folder."""
    return download(*as_upload(acts.source_for(site.contest, site.holder(token), id)))


@router.get("/entries", response_model=list[schemas.EntrySummary])
def history(site: TheSite, token: Token, before: Before = None) -> Response:
    """Your last 50 entries, newest first. Here one that is running still shows as waiting."""
    return json_reply(list(map(_summary, entries.list_entries(site.contest, user=site.holder(token), before=before))))


@router.get("/overall", response_model=schemas.OverallBoard)
async def overall(site: TheSite, token: Token) -> Response:
    """Points over all problems, best first."""
    user = _visitor(site, token)
    return json_reply({"entries": site.overall(await site.visible_boards(user), user)})


@router.get("/contest", response_model=schemas.About)
def about(site: TheSite, token: Token) -> Response:
    """The contest's times, and the problems that have opened."""
    config = site.contest.config
    return json_reply(
        schemas.About(
            name=config.name,
            opens=_moment(config.opens),
            closes=_moment(config.closes),
            device_type=site.dispatcher.device_type,
            upload_bytes=config.upload_bytes,
            problems=list(entries.visible_problems(site.contest, _visitor(site, token))),
        )
    )


@router.get("/me", response_model=schemas.Me, responses=refusals(429))
def me(request: Request, site: TheSite, token: Token) -> Response:
    """Whose token this is."""
    user, contest = site.sign_in(request, token), site.contest
    left = entries.entries_left(contest, user, "ranked")
    return json_reply(
        schemas.Me(contest=contest.config.name, user=user.name, organiser=user.organiser, ranked_left=left)
    )


@router.post("/users", status_code=201, response_model=schemas.NewUser, responses=refusals(400, 403, 409, 413, 429))
def sign_up(request: Request, site: TheSite, asked: schemas.SignUp) -> Response:
    """Join with the contest's code. The token is shown only this once."""
    user, token = site.sign_up(request, asked.name, asked.code)
    return json_reply(schemas.NewUser(user.name, token), 201)


def _visitor(site: Site, token: str | None) -> User | None:
    return site.holder(token) if token else None


def _moment(moment: float | None) -> str | None:
    return None if moment is None else times.iso(moment)


def _summary(entry: ContestEntry) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(schemas.EntrySummary))
    return {name: getattr(entry, name) for name in names} | {"received": times.iso(entry.received)}


def _board(board: LiveBoard, cases: bool) -> schemas.ProblemBoard:
    rows = [_board_entry(board, row, cases) for row in board.rows]
    return schemas.ProblemBoard(problem=board.problem, frozen=_moment(board.frozen), entries=rows)


def _board_entry(board: LiveBoard, row: LiveRow, cases: bool) -> schemas.BoardEntry:
    timed = (case for case in row.result.cases if case.time_us is not None)
    return schemas.BoardEntry(
        rank=row.rank,
        user=row.user,
        score_us=row.score.time,
        score_low_us=row.score.low,
        score_high_us=row.score.high,  # orjson writes an unbounded one as null.
        too_close_to_call=row.too_close,
        attempts=row.attempts,
        all_attempts=row.all_attempts,
        final=row.final,
        device=row.result.host.device,
        clock_version=row.table.clock_version,
        checks_version=row.table.checks_version,
        speed_of_light=row.speed_of_light,
        entry=row.entry,
        record=f"{router.prefix}/boards/{quote(board.problem)}/records/{row.grading}",
        cases=[schemas.CaseTime(name=c.name, weight=c.weight, time_us=c.time_us) for c in timed] if cases else None,
    )
