"""The clients of `grade api`. One may be shared by any number of threads, and the other by tasks."""

import asyncio
import os
import re
import time
from typing import Any, Self, Unpack
from urllib.parse import unquote, urlsplit

import httpx

from grader.client.conversation import POLL_SECONDS, Asks, Call, Conversation, ProblemGiven, Source
from grader.client.transport import FAILURES, Away, away, client_settings, server_address
from grader.core.options import Options
from grader.core.result import Result
from grader.errors import UsageError

_PATIENCE_SECONDS = 120.0


def _settings(url: str, token: str | None) -> dict[str, Any]:
    """The URL may hold the token, so no message repeats it."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        parts = urlsplit("")
    address = server_address(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
    token = token or unquote(parts.password or parts.username or "") or os.environ.get("GRADER_API_TOKEN")
    if token and not re.fullmatch(r"[!-~]+", token.strip()):
        raise UsageError("That is not a token. A token is one word.")
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=64)  # Each long poll holds a connection.
    timeout = httpx.Timeout(2 * POLL_SECONDS, connect=10)
    return client_settings(address, token) | {"base_url": address + parts.path, "limits": limits, "timeout": timeout}


class Client:
    """`token` may also be in the URL, or in GRADER_API_TOKEN. The server may be away for `patience` seconds."""

    def __init__(self, url: str, token: str | None = None, *, patience: float = _PATIENCE_SECONDS) -> None:
        self._http, self._patience = httpx.Client(**_settings(url, token)), patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def grade(
        self, source: Source, problem: ProblemGiven, options: Options | None = None, **asks: Unpack[Asks]
    ) -> Result:
        """A string is the code itself or a model's whole answer, never a path. Every verdict is a `Result`.

        `problem` is a name on the server, `{"source": TEXT}`, or the `Path` of one here, which is uploaded once.
        Raises `UsageError` for a bad request, `Cancelled`, `TimeoutError`, and `GraderError` if the server stays away.
        """
        talk = Conversation(source, problem, options, asks, self._patience)
        steps, reply = talk.steps(), None
        try:
            while True:
                step, reply = steps.send(reply), None
                if isinstance(step, Call):
                    reply = self._send(step)
                else:
                    time.sleep(step)
        except StopIteration as end:
            result: Result = end.value
            return result
        finally:
            if talk.withdrawal:
                self._send(talk.withdrawal)

    def _send(self, call: Call) -> httpx.Response | Away:
        try:
            return self._http.request(call.method, call.path, **call.arguments)
        except FAILURES as error:
            return away(str(self._http.base_url), error)


class AsyncClient:
    """As `Client`, for one event loop. Cancelling a task withdraws its job."""

    def __init__(self, url: str, token: str | None = None, *, patience: float = _PATIENCE_SECONDS) -> None:
        self._http, self._patience = httpx.AsyncClient(**_settings(url, token)), patience

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def grade(
        self, source: Source, problem: ProblemGiven, options: Options | None = None, **asks: Unpack[Asks]
    ) -> Result:
        """As `Client.grade`."""
        talk = Conversation(source, problem, options, asks, self._patience)
        steps, reply = talk.steps(), None
        try:
            while True:
                step, reply = steps.send(reply), None
                if isinstance(step, Call):
                    reply = await self._send(step)
                else:
                    await asyncio.sleep(step)
        except StopIteration as end:
            result: Result = end.value
            return result
        finally:
            if talk.withdrawal:
                await self._send(talk.withdrawal)

    async def _send(self, call: Call) -> httpx.Response | Away:
        try:
            return await self._http.request(call.method, call.path, **call.arguments)
        except FAILURES as error:
            return away(str(self._http.base_url), error)
