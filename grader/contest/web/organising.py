"""The organiser's pages. Each act leads back to one of them, which shows the line that it logged."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from grader.contest import acts, entries, final, overview, people, versions
from grader.contest.export import export
from grader.contest.web.api import Before
from grader.contest.web.rendering import PAGE_ROWS
from grader.contest.web.replies import attachment
from grader.contest.web.visits import Posting, Text, Visit, Visiting

router = APIRouter(prefix="/organiser", include_in_schema=False)
Flag = Annotated[bool, Form()]
_LOG_SHOWN = 100


@router.get("")
def desk(visit: Visiting, done: bool = False) -> Response:
    visit.require_organiser()
    return visit.page(
        "organiser",
        overview=overview.overview(visit.contest),
        log=overview.read_log(visit.contest, _LOG_SHOWN),
        done=done,
        troubles=list(filter(None, [visit.contest.config_error, visit.site.dispatcher.trouble])),
        chore=visit.site.chore,
        final=final,
    )


@router.get("/users")
def users(visit: Visiting, done: bool = False) -> Response:
    visit.require_organiser()
    listed, log = overview.list_users(visit.contest), overview.read_log(visit.contest, 1)
    return visit.page("users", users=listed, log=log, done=done)


@router.get("/entries")
def all_entries(visit: Visiting, user: str | None = None, before: Before = None) -> Response:
    visit.require_organiser()
    with visit.contest.reading() as connection:
        owner = people.named(connection, user) if user else None
    found = entries.list_entries(visit.contest, user=owner, before=before, limit=PAGE_ROWS)
    title = f"Entries of {owner.name}" if owner else "All entries"
    return visit.page("entries", title=title, entries=found, of_user=owner and owner.name, everyone=True)


@router.post("/token")
def token(visit: Posting, name: Text = "", organiser: Flag = False) -> Response:
    holder, secret = people.issue_token(visit.contest, visit.require_organiser(), name, organiser=organiser)
    return visit.page("token", holder=holder, token=secret)


@router.post("/revoke")
def revoke(visit: Posting, user: Text = "") -> Response:
    people.revoke(visit.contest, visit.require_organiser(), user)
    return _back(visit)


@router.post("/cancel")
def cancel(visit: Posting, entry: Text) -> Response:
    acts.cancel(visit.contest, visit.require_organiser(), entry)
    return _back(visit, entry)


@router.post("/disqualify")
def disqualify(visit: Posting, reason: Text = "", user: Text = "", entry: Text = "") -> Response:
    acts.disqualify(visit.contest, visit.require_organiser(), reason, user=user, entry=entry)
    return _back(visit, entry)


@router.post("/reinstate")
def reinstate(visit: Posting, user: Text = "", entry: Text = "") -> Response:
    acts.reinstate(visit.contest, visit.require_organiser(), user=user, entry=entry)
    return _back(visit, entry)


@router.post("/freeze")
def freeze(visit: Posting, undo: Flag = False) -> Response:
    (acts.unfreeze if undo else acts.freeze)(visit.contest, visit.require_organiser())
    return visit.redirect("/organiser?done=1")


@router.post("/regrade")
def regrade(visit: Posting, problem: Text) -> Response:
    who, site = visit.require_organiser(), visit.site
    site.contest.reload()
    name = site.contest.listed(problem).name
    site.in_background(who, f"The regrade of {name}", lambda: versions.regrade(site.contest, who, name, site.device))
    return visit.redirect("/organiser")


@router.post("/open")
def open_anyway(visit: Posting, problem: Text, reason: Text = "") -> Response:
    versions.open_anyway(visit.contest, visit.require_organiser(), problem, reason)
    return visit.redirect("/organiser?done=1")


@router.post("/final")
def hold_final(
    visit: Posting,
    problem: Text = "",
    top: Annotated[int, Form()] = final.TOP,
    rounds: Annotated[int, Form()] = final.ROUNDS,
    card: Text = "",
    early: Flag = False,
    undo: Flag = False,
) -> Response:
    who, names = visit.require_organiser(), [problem] if problem else []
    if undo:
        final.undo_final(visit.contest, who, names)
    else:
        final.hold_final(visit.contest, who, names, top=top, rounds=rounds, card=card, early=early)
    return visit.redirect("/organiser?done=1")


@router.post("/export")
def export_zip(visit: Posting) -> Response:
    who, scratch = visit.require_organiser(), tempfile.TemporaryDirectory(prefix="contest-export-")
    export(visit.contest, who, Path(scratch.name, "export"))
    packed = shutil.make_archive(str(Path(scratch.name, "export")), "zip", scratch.name, "export")
    return FileResponse(packed, headers=attachment("export.zip"), background=BackgroundTask(scratch.cleanup))


def _back(visit: Visit, entry: str = "") -> Response:
    return visit.redirect(f"/entries/{int(entry)}" if entry else "/organiser/users?done=1")
