"""A browser's request: its session, the defence against forged forms, and its page."""

import hashlib
import hmac
import re
import secrets
import time
from typing import Annotated, Any

from fastapi import Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from grader.contest.rules import people
from grader.contest.rules.people import SESSION_SECONDS, User
from grader.contest.web.rendering import render
from grader.contest.web.site import Site
from grader.core.refusals import Forbidden, NotSignedIn
from grader.core.text import valid


class Visit:
    """A visitor who has not signed in gets a cookie too, so that the forms for signing in cannot be forged either."""

    def __init__(self, request: Request, site: Site) -> None:
        self.request, self.site, self.contest = request, site, site.contest
        # Browsers share cookies between the ports of a host, and one host may run several contests.
        self._secure = request.url.scheme == "https"
        self._cookie = f"{'__Host-' * self._secure}session-{site.contest.id}"
        self._sent = request.cookies.get(self._cookie)
        self._secret = self._sent or secrets.token_hex(24)
        self.visitor = people.identify(self.contest, self._sent, "session")

    @property
    def user(self) -> User:
        if self.visitor is None:
            raise NotSignedIn("Sign in to go on.")
        return self.visitor

    def require_organiser(self) -> str:
        """Their name, for the log."""
        if not self.user.organiser:
            raise Forbidden("Only an organiser may do this.")
        return self.user.name

    @property
    def form_key(self) -> str:
        """Only a page of this site can know it, and it does not give the cookie away."""
        return hashlib.sha256(valid(f"form {self._secret}").encode()).hexdigest()

    def attempt(self, nonce: str) -> str:
        """The same when this browser sends one form twice, and unknown even to someone who planted its cookie."""
        return f"{self._secret} {nonce}"

    def new_token(self, *, replace: bool) -> str:
        return people.own_token(self.contest, self.user, self._secret, replace=replace)

    def check_form(self, key: str) -> None:
        ours = self.request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
        if not (ours and hmac.compare_digest(valid(key).encode(), self.form_key.encode())):
            raise Forbidden("This form has expired, or came from another site. Load its page again.")

    def sign_in(self, user: User) -> None:
        """Under a new secret, since someone else may have planted the old one."""
        people.end_session(self.contest, self._secret)
        self.visitor, self._secret = user, people.start_session(self.contest, user)

    def sign_out(self) -> None:
        people.end_session(self.contest, self._secret)
        self.visitor, self._secret = None, secrets.token_hex(24)

    def page(self, template: str, status: int = 200, **facts: Any) -> Response:
        common = {"config": self.contest.config, "user": self.visitor, "form_key": self.form_key, "now": time.time()}
        path = self.request.url.path if self.request.method == "GET" else ""  # One that can be linked to.
        common |= {"path": path, "address": str(self.request.base_url).rstrip("/")}
        common |= {"device_type": self.site.dispatcher.device_type}
        return self._with_cookie(HTMLResponse(render(template, **common | facts), status))

    def login_page(self, status: int, back: str, **facts: Any) -> Response:
        return self.page("login", status, back=local_path(back), nonce=secrets.token_hex(16), **facts)

    def redirect(self, path: str) -> Response:
        return self._with_cookie(RedirectResponse(path, 303))

    def _with_cookie(self, response: Response) -> Response:
        if self._secret != self._sent:
            response.set_cookie(self._cookie, self._secret, SESSION_SECONDS, secure=self._secure, httponly=True)
        return response


def local_path(text: str) -> str:
    """`text` if it is an address on this site, or else nothing. Browsers take // and /\\ for another host."""
    return text if re.fullmatch(r"/(?!/)[\w/.~%?=&+-]{0,500}", text) else ""


async def _visiting(request: Request) -> Visit:
    return Visit(request, request.app.state.site)


Visiting = Annotated[Visit, Depends(_visiting)]


async def _posting(visit: Visiting, form_key: Annotated[str, Form()] = "") -> Visit:
    visit.check_form(form_key)
    return visit


Posting = Annotated[Visit, Depends(_posting)]
"""Every route that changes something takes this."""
Text = Annotated[str, Form()]
Flag = Annotated[bool, Form()]
