"""The pages for signing in, up and out."""

from fastapi import APIRouter, Response

from grader.contest.refusals import Forbidden, NameTaken
from grader.contest.web.visits import Posting, Text, Visiting

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login_page(visit: Visiting) -> Response:
    return visit.page("login")


@router.post("/login")
def login(visit: Posting, token: Text = "") -> Response:
    visit.sign_in(visit.site.sign_in(visit.request, token))
    return visit.redirect("/organiser" if visit.user.organiser else "/")


@router.post("/join")
def join(visit: Posting, name: Text = "", code: Text = "") -> Response:
    try:
        user, token = visit.site.sign_up(visit.request, name, code)
    except (Forbidden, NameTaken) as error:
        return visit.page("login", 403 if isinstance(error, Forbidden) else 409, message=str(error), name=name[:200])
    visit.sign_in(user)
    return visit.page("token", holder=user, token=token)


@router.post("/logout")
def logout(visit: Posting) -> Response:
    visit.sign_out()
    return visit.redirect("/")
