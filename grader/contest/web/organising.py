"""The organiser's pages. Each act leads back to one of them, which shows the line that it logged."""

import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from grader.contest.rules import acts, entries, final, overview, people, versions
from grader.contest.web.api import Before
from grader.contest.web.export import export, unsettled
from grader.contest.web.rendering import PAGE_ROWS
from grader.contest.web.visits import Flag, Posting, Text, Visit, Visiting
from grader.web.replies import attachment

router = APIRouter(prefix="/organiser", include_in_schema=False)
After = Annotated[int | None, Query(ge=0, le=2**53)]
_LOG_SHOWN = 100


@dataclass(frozen=True)
class _Act:
    visit: Visit
    who: str
    earlier: int
    """The last line of the log before it."""

    def done(self, page: str = "") -> Response:
        return self.visit.redirect(f"/organiser{page}?after={self.earlier}")

    def done_to(self, entry: str) -> Response:
        """Or else to a user."""
        return self.visit.redirect(f"/entries/{int(entry)}") if entry else self.done("/users")


def _acting(visit: Posting) -> _Act:
    return _Act(visit, visit.require_organiser(), overview.last_act(visit.contest))


Act = Annotated[_Act, Depends(_acting)]


def _notice(visit: Visit, after: int | None) -> str | None:
    who = visit.require_organiser()
    return None if after is None else overview.act_after(visit.contest, who, after)


@router.get("")
def desk(visit: Visiting, after: After = None) -> Response:
    chore = visit.site.chore  # first: if it ends after the notice is read, the page must still ask again
    notice, contest = _notice(visit, after), visit.contest
    seen = overview.overview(contest)
    with contest.reading() as connection:
        pending = unsettled(contest, connection)
        barriers = {name: final.why_not_yet(contest, connection, name) for name in seen.problems}
    ranked = [name for name in seen.problems if visit.site.boards.get(name, live=True).rows]
    return visit.page(
        "organiser",
        overview=seen,
        log=overview.read_log(contest, _LOG_SHOWN),
        notice=notice,
        troubles=list(filter(None, [contest.config_error, visit.site.dispatcher.trouble, *seen.warnings])),
        chore=chore,
        final=final,
        ready=[name for name in ranked if not barriers[name]],
        not_ready=[why for name, why in barriers.items() if why and not seen.problems[name].final_card],
        unsettled=pending,
    )


@router.get("/users")
def users(visit: Visiting, after: After = None) -> Response:
    notice = _notice(visit, after)
    with visit.contest.reading() as connection:
        needed = people.only_organiser(connection)
    return visit.page("users", users=overview.list_users(visit.contest), notice=notice, needed=needed and needed.name)


@router.get("/entries")
def all_entries(visit: Visiting, user: str | None = None, before: Before = None) -> Response:
    visit.require_organiser()
    with visit.contest.reading() as connection:
        owner = people.named(connection, user) if user else None
    found = entries.list_entries(visit.contest, user=owner, before=before, limit=PAGE_ROWS)
    title = f"Entries of {owner.name}" if owner else "All entries"
    return visit.page("entries", title=title, entries=found, of_user=owner and owner.name, everyone=True)


@router.post("/token")
def token(act: Act, name: Text = "", organiser: Flag = False) -> Response:
    holder, secret = people.issue_token(act.visit.contest, act.who, name, organiser=organiser)
    return act.visit.page("token", holder=holder, token=secret, back="/organiser/users")


@router.post("/revoke")
def revoke(act: Act, user: Text = "") -> Response:
    people.revoke(act.visit.contest, act.who, user)
    return act.done("/users")


@router.post("/rename")
def rename(act: Act, user: Text = "", name: Text = "") -> Response:
    people.rename(act.visit.contest, act.who, user, name)
    return act.done("/users")


@router.post("/remove")
def remove(act: Act, user: Text = "", with_entries: Flag = False) -> Response:
    people.remove(act.visit.contest, act.who, user, with_entries=with_entries)
    return act.done("/users")


@router.post("/cancel")
def cancel(act: Act, entry: Text) -> Response:
    acts.cancel(act.visit.contest, act.who, entry)
    return act.done_to(entry)


@router.post("/disqualify")
def disqualify(act: Act, reason: Text = "", user: Text = "", entry: Text = "") -> Response:
    acts.disqualify(act.visit.contest, act.who, reason, user=user, entry=entry)
    return act.done_to(entry)


@router.post("/reinstate")
def reinstate(act: Act, user: Text = "", entry: Text = "") -> Response:
    acts.reinstate(act.visit.contest, act.who, user=user, entry=entry)
    return act.done_to(entry)


@router.post("/freeze")
def freeze(act: Act, undo: Flag = False) -> Response:
    (acts.unfreeze if undo else acts.freeze)(act.visit.contest, act.who)
    return act.done()


@router.post("/regrade")
def regrade(act: Act, problem: Text, undo_final: Flag = False) -> Response:
    site, contest = act.visit.site, act.visit.contest
    contest.reload()
    name = contest.listed(problem).name
    with contest.reading() as connection:
        versions.check_final(connection, name, undo_final)
    work = functools.partial(versions.regrade, contest, act.who, name, site.device, undo_final=undo_final)
    site.in_background(act.who, f"The regrade of {name}", work)
    return act.done()


@router.post("/open")
def open_anyway(act: Act, problem: Text, reason: Text = "", undo_final: Flag = False) -> Response:
    versions.open_anyway(act.visit.contest, act.who, problem, reason, undo_final=undo_final)
    return act.done()


@router.post("/final")
def hold_final(
    act: Act,
    problem: Text = "",
    top: Annotated[int, Form()] = final.TOP,
    rounds: Annotated[int, Form()] = final.ROUNDS,
    card: Text = "",
    early: Flag = False,
    undo: Flag = False,
) -> Response:
    contest, names = act.visit.contest, [problem] if problem else []
    if undo:
        final.undo_final(contest, act.who, names)
    else:
        final.hold_final(contest, act.who, names, top=top, rounds=rounds, card=card, early=early)
    return act.done()


@router.post("/export")
def export_zip(act: Act, provisional: Flag = False) -> Response:
    scratch = tempfile.TemporaryDirectory(prefix="contest-export-")
    export(act.visit.contest, act.who, Path(scratch.name, "export"), provisional=provisional)
    packed = shutil.make_archive(str(Path(scratch.name, "export")), "zip", scratch.name, "export")
    return FileResponse(packed, headers=attachment("export.zip"), background=BackgroundTask(scratch.cleanup))
