"""Who may call: never a web page; with a token, whoever has it; without one, programs on this machine."""

import base64
import contextlib
import hmac
import ipaddress
import re
import secrets
from pathlib import Path

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from grader.core.files import explained, read_file, without_bom, write_new
from grader.core.refusals import Forbidden, NotSignedIn
from grader.core.text import one_line
from grader.errors import UsageError
from grader.web.statuses import refusal

_OPEN_PATHS = ("/health",)
_TOKEN = re.compile(rb"[A-Za-z0-9_.~+=/-]{16,512}")


def read_token(file: str) -> bytes:
    """A file that does not exist gets a new token, for its owner's eyes alone."""
    with explained("write the token to", file):
        if not Path(file).exists():
            write_new(Path(file), f"{secrets.token_urlsafe(32)}\n".encode(), 0o600)
    if not _TOKEN.fullmatch(token := without_bom(read_file(file, "token file", 4096)).strip()):
        raise UsageError(
            f"{one_line(file)} must hold one token of 16 to 512 letters, digits and signs among _.~+=/- "
            "or not exist, so that one is made."
        )
    return token


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Access:
    """It refuses before a body is read."""

    def __init__(self, app: ASGIApp, token: bytes | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._admit(Headers(scope=scope), scope["path"])
        except UsageError as error:
            await refusal(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _admit(self, headers: Headers, path: str) -> None:
        # A browser states one of these for whatever a page sends, and no page can stop it.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise Forbidden("A web page may not call this server. Call it from your backend.")
        if self._token is None:
            # A page can point a name of its own at 127.0.0.1, and is then of the same origin.
            if not is_loopback(re.sub(r":[0-9]*$", "", headers.get("host", "")).strip("[]")):
                raise Forbidden("Without --token-file, this server answers only to localhost and loopback addresses.")
        elif path not in _OPEN_PATHS and not any(hmac.compare_digest(each, self._token) for each in _offered(headers)):
            raise NotSignedIn("Give the server's token, as a Bearer token or in the URL: http://token:TOKEN@HOST:PORT")


def _offered(headers: Headers) -> list[bytes]:
    """HTTP libraries turn a URL's user and password into Basic credentials. Either may be the token."""
    scheme, _, value = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).split(b":", 1)
    return [value.strip()] if scheme.lower() == b"bearer" else []
