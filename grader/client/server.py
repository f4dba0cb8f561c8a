"""A contestant's side of the API. It needs no extra, and runs on any system."""

import http.client
import json
import os
import re
import secrets
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import orjson

from grader.contest.refusals import NotSignedIn
from grader.core.files import MIB, explained, read_file
from grader.core.submission import Submission
from grader.core.text import one_line
from grader.core.uploads import as_upload, over_limit
from grader.errors import GraderError, UsageError
from grader.host.paths import data_folder
from grader.records.record import MAX_RECORD_BYTES

OUTAGE_SECONDS = 120.0
"""How long `wait` lets the server be away."""
_POLL_SECONDS, _TIMEOUT_SECONDS = 0.5, 60


class Away(GraderError):
    """The server did not answer, or not as a contest does."""


@dataclass(frozen=True)
class Logins:
    version: int = 1
    tokens: dict[str, str] = field(default_factory=dict)
    """By the server's address."""


def logins_file() -> Path:
    return data_folder() / "logins.json"


def read_logins() -> Logins:
    if not os.path.lexists(file := logins_file()):
        return Logins()
    try:
        logins = msgspec.json.decode(read_file(file, "logins", MIB), type=Logins)
    except msgspec.DecodeError as error:
        raise UsageError(f"{file} is damaged: {error}. Remove it, and log in again.") from None
    if logins.version != Logins.version:
        raise UsageError(f"{file} is of version {logins.version}, which this grader cannot read. Install a newer one.")
    return logins


def save_login(address: str, token: str) -> None:
    file, logins = logins_file(), Logins(tokens=read_logins().tokens | {address: token})
    with explained("save the token in", file):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:  # Only its owner can read this.
            draft.write(msgspec.json.encode(logins))
        os.replace(draft.name, file)


def server_address(text: str) -> str:
    """Scheme, host and port alone, so that any of the site's addresses will do."""
    try:
        parts = urllib.parse.urlsplit(text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and parts.username is None:
            return f"{parts.scheme}://{parts.netloc.lower()}"
    except ValueError:
        pass
    raise UsageError("Give the server as https://HOST or http://HOST:PORT.")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to another host, and turn an upload into a GET."""

    def redirect_request(self, *arguments: Any, **more: Any) -> None:
        return None


@dataclass(frozen=True)
class Server:
    address: str
    token: str | None = field(default=None, repr=False)

    @classmethod
    def logged_in(cls, url: str) -> "Server":
        address = server_address(url)
        if token := os.environ.get("GRADER_TOKEN") or read_logins().tokens.get(address):
            return cls(address, token)
        raise NotSignedIn(f"You have no token for {one_line(address)}. First run: grade login {one_line(address)}")

    def me(self) -> dict[str, Any]:
        return self._json("me", needs="user")

    def sign_up(self, name: str, code: str) -> str:
        body = json.dumps({"name": name, "code": code}).encode()
        return str(self._json("users", body, "application/json", needs="token")["token"])

    def enter(self, submission: Submission, problem: str, mode: str) -> int:
        name, data = as_upload(submission)
        if len(data) > (limit := self._json("contest", needs="upload_bytes")["upload_bytes"]):
            raise over_limit(limit)
        boundary, name = secrets.token_hex(16), one_line(name).replace("\\", "_").replace('"', "_")
        parts = {'"problem"': os.fsencode(problem), '"mode"': mode.encode(), f'"file"; filename="{name}"': data}
        body = b"".join(
            f"--{boundary}\r\nContent-Disposition: form-data; name={head}\r\n\r\n".encode() + content + b"\r\n"
            for head, content in parts.items()
        )
        kind = f"multipart/form-data; boundary={boundary}"
        return int(self._json("entries", body + f"--{boundary}--\r\n".encode(), kind, needs="id")["id"])

    def status(self, entry: int | str) -> dict[str, Any]:
        return self._json(_entry_path(entry), needs="state")

    def record(self, entry: int | str) -> bytes:
        return self._request(f"{_entry_path(entry)}/record")

    def wait(self, entry: int | str, timeout: float, watch: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
        """The entry's status once it has ended or the time is up. It rides out a restart of the server."""
        started = answered = time.monotonic()
        while True:
            late = time.monotonic() - started >= timeout
            try:
                status, answered = self.status(entry), time.monotonic()
                if late or status["state"] not in ("waiting", "running"):
                    return status
                watch(status)
            except Away:
                if late or time.monotonic() - answered > OUTAGE_SECONDS:
                    raise
            time.sleep(_POLL_SECONDS)

    def _json(self, path: str, body: bytes | None = None, kind: str = "", *, needs: str) -> dict[str, Any]:
        if needs not in (answer := _object(self._request(path, body, kind))):
            raise Away(f"{one_line(self.address)} does not answer as a contest does.")
        return answer

    def _request(self, path: str, body: bytes | None = None, kind: str = "") -> bytes:
        headers = {"Content-Type": kind} if kind else {}
        if self.token is not None:
            if not re.fullmatch(r"[!-~]+", self.token.strip()):
                raise NotSignedIn("That is not a token. A token is one word that starts with kg_.")
            headers["Authorization"] = f"Bearer {self.token.strip()}"
        request, shown = urllib.request.Request(f"{self.address}/api/v1/{path}", body, headers), one_line(self.address)
        try:
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as reply:
                return bytes(reply.read(2 * MAX_RECORD_BYTES))
        except urllib.error.HTTPError as error:
            with error:
                detail = _object(error.read(MIB)).get("detail")
            if error.code < 400:
                raise UsageError(
                    f"{shown} has moved to {one_line(error.headers.get('Location', 'another address'))}."
                ) from None
            kind_of_error = UsageError if error.code < 500 else Away
            raise kind_of_error(str(detail or f"{shown} answered {error.code} {error.reason}.")) from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Away(f"Cannot reach {shown}: {getattr(error, 'reason', error)}.") from None


def _entry_path(entry: int | str) -> str:
    return f"entries/{urllib.parse.quote(os.fsencode(str(entry)), safe='')}"


def _object(data: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}
