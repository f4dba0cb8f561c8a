"""The pages for signing in, up and out, and for a user's own tokens."""

from fastapi import APIRouter, Response

from grader.contest.web.visits import Flag, Posting, Text, Visiting, local_path
from grader.core.refusals import Conflict, Forbidden, NotSignedIn

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login_page(visit: Visiting, back: str = "") -> Response:
    return visit.login_page(200, back)


@router.post("/login")
def login(visit: Posting, token: Text = "", back: Text = "") -> Response:
    try:
        visit.sign_in(visit.site.sign_in(visit.request, token))
    except NotSignedIn as error:
        return visit.login_page(401, back, message=str(error))
    return visit.redirect(local_path(back) or ("/organiser" if visit.user.organiser else "/"))


@router.post("/join")
def join(visit: Posting, name: Text = "", code: Text = "", nonce: Text = "", back: Text = "") -> Response:
    try:
        user, token = visit.site.sign_up(visit.request, name, code, visit.attempt(nonce))
    except (Forbidden, Conflict) as error:
        return visit.login_page(403 if isinstance(error, Forbidden) else 409, back, message=str(error), name=name[:200])
    visit.sign_in(user)
    return visit.page("token", holder=user, token=token, back=local_path(back))


@router.get("/account")
def account(visit: Visiting) -> Response:
    return visit.page("account", holder=visit.user)


@router.post("/account/token")
def new_token(visit: Posting, replace: Flag = False) -> Response:
    return visit.page("token", holder=visit.user, token=visit.new_token(replace=replace))


@router.post("/logout")
def logout(visit: Posting) -> Response:
    visit.sign_out()
    return visit.redirect("/")
