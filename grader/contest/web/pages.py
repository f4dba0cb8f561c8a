"""The pages for contestants and onlookers."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response, UploadFile
from fastapi.responses import HTMLResponse

from grader.contest import acts, entries, versions
from grader.contest.entries import Mode
from grader.contest.export import public_keys
from grader.contest.refusals import NotFound
from grader.contest.uploads import as_upload
from grader.contest.web.api import Before
from grader.contest.web.rendering import PAGE_ROWS, templates_of
from grader.contest.web.replies import download
from grader.contest.web.visits import Posting, Text, Visiting

router = APIRouter(include_in_schema=False)
Page = Annotated[int, Query(ge=1, le=10**6)]
_SOURCE_SHOWN = 200_000


@router.get("/")
async def front(visit: Visiting, page: Page = 1) -> Response:
    boards = await visit.site.visible_boards(visit.visitor)
    return visit.page("front", boards=boards, totals=visit.site.overall(boards, visit.visitor), page=page)


@router.get("/problems/{name}")
async def problem(visit: Visiting, name: str, page: Page = 1) -> Response:
    contest, user = visit.contest, visit.visitor
    listed, version = entries.visible_problem(contest, user, name)
    board = await visit.site.board(listed.name, user)
    facts: dict[str, Any] = {"listed": listed, "version": version, "board": board}
    facts |= {"page": min(page, max(1, math.ceil(len(board.rows) / PAGE_ROWS)))}
    facts |= {"templates": board.once("templates", lambda: templates_of(listed))}
    if user is None:  # All onlookers get the same page, which has no form.
        key = ("onlooker", facts["page"], version, listed.problem.statement)
        return HTMLResponse(board.once(key, lambda: visit.page("problem", **facts).body))
    return visit.page(
        "problem",
        **facts,
        own_row=board.once("by user", lambda: {row.user: row for row in reversed(board.rows)}).get(user.name),
        own_entries=entries.list_entries(contest, user=user, problem=listed.name, limit=5),
        ranked_left=entries.ranked_left(contest, user),
        barriers={mode: entries.why_not_now(contest, user, version, mode) for mode in entries.MODES},
    )


@router.get("/problems/{name}/template/{language}")
def template(visit: Visiting, name: str, language: str) -> Response:
    offered = templates_of(entries.visible_problem(visit.contest, visit.visitor, name)[0])
    if language not in offered:
        raise NotFound(f"This problem has no template in {language[:40]!r}.")
    return download(offered[language].file_name, offered[language].text.encode())


@router.post("/entries")
def enter(visit: Posting, file: UploadFile, problem: Text, mode: Annotated[Mode, Form()] = "ranked") -> Response:
    return visit.redirect(f"/entries/{visit.site.enter(visit.request, visit.user, problem, mode, file)}")


@router.get("/entries")
def history(visit: Visiting, before: Before = None) -> Response:
    own = entries.list_entries(visit.contest, user=visit.user, before=before, limit=PAGE_ROWS)
    return visit.page("entries", title="Your entries", entries=own)


@router.get("/entries/{number}")
def entry(visit: Visiting, number: str) -> Response:
    found = entries.own_entry(visit.contest, visit.user, number)
    with visit.contest.reading() as connection:
        version = versions.versions(visit.contest, connection).get(found.problem)
    return visit.page(
        "entry",
        entry=found,
        standing=visit.site.standing(found),
        held=version is None or version.state != "open",
        result=entries.result_of(visit.contest, found),
        gradings=entries.gradings_of(visit.contest, visit.user, found),
    )


@router.get("/entries/{number}/record")
def record(visit: Visiting, number: str, grading: int | None = None) -> Response:
    found = entries.own_entry(visit.contest, visit.user, number)
    if grading not in (None, *(each.id for each in entries.gradings_of(visit.contest, visit.user, found))):
        raise NotFound(f"Entry {found.id} has no such record.")
    name = f"entry-{found.id}{f'-{grading}' if grading else ''}.json"
    return download(name, entries.record_of(visit.contest, found, grading), "application/json")


@router.get("/entries/{number}/source")
def source(visit: Visiting, number: str, save: bool = False) -> Response:
    submission = acts.source_for(visit.contest, visit.user, number)
    if save:
        return download(*as_upload(submission))
    texts: dict[str, str | None] = {}
    for path, data in submission.files.items():
        fits = len(data) + sum(len(text or "") for text in texts.values()) <= _SOURCE_SHOWN
        texts[path] = data.decode("utf-8-sig", errors="replace") if fits and b"\0" not in data else None
    return visit.page("source", number=int(number), submission=submission, texts=texts)


@router.get("/help")
def rules(visit: Visiting) -> Response:
    return visit.page("help", example=next(iter(entries.visible_problems(visit.contest, visit.visitor)), "PROBLEM"))


@router.get("/key.pub")
def key(visit: Visiting) -> Response:
    return download("key.pub", public_keys(visit.contest.config)["key.pub"])
