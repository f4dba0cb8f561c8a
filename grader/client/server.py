"""A contestant's side of the API."""

import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from grader.client.logins import read_logins
from grader.client.transport import Away, json_object, send, server_address
from grader.core.submission import Submission
from grader.core.text import one_line
from grader.core.uploads import as_upload, over_limit
from grader.errors import UsageError
from grader.records.record import MAX_RECORD_BYTES

OUTAGE_SECONDS = 120.0
"""How long `wait` lets the server be away."""
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Server:
    address: str
    token: str | None = field(default=None, repr=False)

    @classmethod
    def logged_in(cls, url: str) -> "Server":
        address = server_address(url)
        if token := os.environ.get("GRADER_TOKEN") or read_logins().tokens.get(address):
            return cls(address, token)
        raise UsageError(f"You have no token for {one_line(address)}. First run: grade login {one_line(address)}")

    def me(self) -> dict[str, Any]:
        return self._json("me", needs="user")

    def sign_up(self, name: str, code: str) -> str:
        body = json.dumps({"name": name, "code": code})  # httpx's own JSON fails on bytes that were not UTF-8.
        answer = self._json("users", needs="token", content=body, headers={"Content-Type": "application/json"})
        return str(answer["token"])

    def enter(self, submission: Submission, problem: str, mode: str) -> int:
        name, data = as_upload(submission)
        if len(data) > (limit := self._json("contest", needs="upload_bytes")["upload_bytes"]):
            raise over_limit(limit)
        name = one_line(name).replace("\\", "_").replace('"', "_")  # Servers differ in how they unescape these.
        fields = {"problem": os.fsencode(problem), "mode": mode}
        return int(self._json("entries", needs="id", data=fields, files={"file": (name, data)})["id"])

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

    def _json(self, path: str, *, needs: str, **body: Any) -> dict[str, Any]:
        if needs not in (answer := json_object(self._request(path, **body))):
            raise Away(f"{one_line(self.address)} does not answer as a contest does.")
        return answer

    def _request(self, path: str, **body: Any) -> bytes:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token.strip()):
            raise UsageError("That is not a token. A token is one word that starts with kg_.")
        reply, data = send(self.address, f"/api/v1/{path}", self.token, 2 * MAX_RECORD_BYTES, **body)
        if reply.is_success:
            return data
        shown, status = one_line(self.address), reply.status_code
        if status < 400:
            raise UsageError(f"{shown} has moved to {one_line(reply.headers.get('Location', 'another address'))}.")
        detail = json_object(data).get("detail") or f"{shown} answered {status} {reply.reason_phrase}."
        raise (UsageError if status < 500 else Away)(str(detail))


def _entry_path(entry: int | str) -> str:
    return "entries/" + quote(os.fsencode(str(entry)), safe="").replace(".", "%2E")  # httpx would resolve . and ..
