"""The pages for contestants and onlookers."""

import io
import math
import time
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response, UploadFile
from fastapi.responses import FileResponse, HTMLResponse

from grader.contest.rules import acts, entries, handout, public_records, versions
from grader.contest.rules.entries import Mode
from grader.contest.rules.standings import LiveBoard
from grader.contest.store.config import Listed
from grader.contest.web import comparing, editor
from grader.contest.web.api import Before
from grader.contest.web.editor import Draft
from grader.contest.web.rendering import PAGE_ROWS
from grader.contest.web.visits import Posting, Text, Visit, Visiting
from grader.core.refusals import Forbidden, NotFound
from grader.core.uploads import as_upload
from grader.errors import DiskError, UsageError
from grader.records.keys import public_path
from grader.web.replies import attachment, download
from grader.web.statuses import explain

router = APIRouter(include_in_schema=False)
Page = Annotated[int, Query(ge=1, le=10**6)]
_SOURCE_SHOWN = 200_000
_KINDS: tuple[Mode, ...] = ("ranked", "test")
"""The other modes follow the rules of a test."""


@router.get("/")
async def front(visit: Visiting, page: Page = 1) -> Response:
    boards = await visit.site.visible_boards(visit.visitor)
    return visit.page("front", boards=boards, totals=visit.site.overall(boards, visit.visitor), page=page)


@router.get("/problems/{name}")
async def problem(visit: Visiting, name: str, page: Page = 1, template: str = "python", entry: str = "") -> Response:
    """The editor starts with the user's own `entry`, or else with the `template`."""
    contest, user = visit.contest, visit.visitor
    listed, version = entries.visible_problem(contest, user, name)
    board = await visit.site.board(listed.name, user)
    page = min(page, max(1, math.ceil(len(board.rows) / PAGE_ROWS)))
    if user is None:  # All onlookers get the same page, which has no form.
        key = ("onlooker", page, version, listed.problem.statement, contest.config.has_closed(time.time()))
        return HTMLResponse(board.once(key, lambda: _problem_page(visit, board, page=page).body))
    draft = _templates(visit, board, listed).get(template)
    if entry and (earlier := entries.own_entry(contest, user, entry)).owner == user.id:
        draft = editor.draft_of(entries.submission_of(contest, earlier.id))
    return _problem_page(visit, board, page=page, draft=draft)


def _templates(visit: Visit, board: LiveBoard, listed: Listed) -> dict[str, Draft]:
    return board.once("templates", lambda: editor.templates_of(listed, visit.site.dispatcher.device_type))


def _problem_page(visit: Visit, board: LiveBoard, status: int = 200, **facts: Any) -> Response:
    contest, user = visit.contest, visit.visitor
    listed, version = entries.visible_problem(contest, user, board.problem)
    facts |= {"listed": listed, "version": version, "board": board, "templates": _templates(visit, board, listed)}
    facts |= {"path": f"/problems/{listed.name}", "flags": board.once("flags", lambda: _flags(visit, listed, version))}
    if user:
        facts |= {
            "languages": editor.languages_of(listed, visit.site.dispatcher.device_type),
            "own_row": board.once("by user", lambda: {row.user: row for row in reversed(board.rows)}).get(user.name),
            "own_entries": entries.list_entries(contest, user=user, problem=listed.name, limit=5),
            "left": {mode: entries.entries_left(contest, user, mode) for mode in _KINDS},
            "barriers": _barriers(visit, version),
        }
    return visit.page("problem", status, **facts)


def _barriers(visit: Visit, version: versions.Version) -> dict[Mode, str | None]:
    return {mode: entries.why_not_now(visit.contest, visit.user, version, mode) for mode in _KINDS}


def _flags(visit: Visit, listed: Listed, version: versions.Version) -> str | None:
    """For grading on the problem's download, if it has one."""
    return handout.problem_flags(listed) if visit.contest.config.downloads and version.sha256 else None


@router.get("/problems/{name}/template/{language}")
def template(visit: Visiting, name: str, language: str) -> Response:
    listed, _ = entries.visible_problem(visit.contest, visit.visitor, name)
    if not (draft := editor.templates_of(listed, visit.site.dispatcher.device_type).get(language)):
        raise NotFound(f"This problem has no template in {language[:40]!r}.")
    return download(draft.file_name(listed.name), draft.text.encode())


@router.get("/problems/{name}/download")
def download_problem(visit: Visiting, name: str) -> Response:
    listed, version = entries.visible_problem(visit.contest, visit.visitor, name)
    offered = visit.contest.config.downloads and version.sha256
    if not (file := offered and handout.handout(visit.contest.folder, listed.name, offered)):
        raise Forbidden("This problem is not offered for download.")
    return FileResponse(file, headers=attachment(f"{listed.name}.zip"))


@router.get("/problems/{name}/records/{number}")
def public_record(visit: Visiting, name: str, number: int) -> Response:
    record = public_records.on_board(visit.contest, visit.site.board_now(name, visit.visitor), number)
    return download(f"record-{number}.json", record, "application/json")


@router.post("/entries")
def enter(
    visit: Posting,
    problem: Text,
    mode: Annotated[Mode, Form()] = "ranked",
    file: UploadFile | None = None,
    source: Text = "",
    suffix: Text = ".py",
) -> Response:
    """A refusal shows the problem's page again, with what they wrote."""
    site, user, draft = visit.site, visit.user, None
    if file is None:
        draft = editor.from_form(source, suffix)
        file = UploadFile(io.BytesIO(draft.text.encode()), filename=draft.file_name(problem))
    try:
        return visit.redirect(f"/entries/{site.enter(visit.request, user, problem, mode, file, once=True)}")
    except (DiskError, UsageError) as error:
        status, message, _ = explain(error)
        return _problem_page(visit, site.board_now(problem, user), status, page=1, draft=draft, message=message)


@router.get("/entries")
def history(visit: Visiting, before: Before = None) -> Response:
    own = entries.list_entries(visit.contest, user=visit.user, before=before, limit=PAGE_ROWS)
    return visit.page("entries", title="Your entries", entries=own)


@router.get("/entries/{number}")
def entry(visit: Visiting, number: str) -> Response:
    contest, user = visit.contest, visit.user
    found = entries.own_entry(contest, user, number)
    result, facts = entries.result_of(contest, found), dict[str, Any]()
    if version := entries.visible_problems(contest, user).get(found.problem):
        listed = versions.open_version(contest, found.problem, version)
        facts |= {"held": listed is None, "flags": listed and _flags(visit, listed, version)}
        facts |= {"editable": found.owner == user.id and not (found.folder or all(_barriers(visit, version).values()))}
        if result and not (user.organiser and found.owner == user.id):
            facts |= {"rank": comparing.rank_of(visit.site.board_now(found.problem, user), found, result)}
    return visit.page(
        "entry",
        **facts,
        entry=found,
        is_listed=version is not None,
        standing=visit.site.in_queue(found),
        result=result,
        best=result and comparing.best_of(contest, found, result),
        gradings=entries.gradings_of(contest, user, found),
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
    return download("key.pub", public_path(visit.contest.key).read_bytes())
