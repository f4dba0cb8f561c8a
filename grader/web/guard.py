"""What holds for every request and reply: a limit on the body, the time of its arrival, and the browser's policies."""

import time
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Limit = Callable[[Request], tuple[int, str]]
"""The most bytes that a request's body may have, and what to say beyond them."""


class Guard:
    def __init__(self, app: ASGIApp, limit: Limit, content_policy: str = "default-src 'none'") -> None:
        self._app, self._limit = app, limit
        self._headers = {
            "Content-Security-Policy": f"{content_policy}; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "private, no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        (limit, refusal), taken = self._limit(request), 0

        def check(size: int) -> None:
            if size > limit:
                raise HTTPException(413, refusal)

        async def receive_within_limit() -> Message:
            nonlocal taken
            check(int(request.headers.get("content-length", 0)))
            message = await receive()
            check(taken := taken + len(message.get("body", b"")))
            # The last byte counts, or an upload begun in time could be finished at leisure.
            scope.setdefault("state", {})["received"] = time.time()
            return message

        async def send_with_policies(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        await self._app(scope, receive_within_limit, send_with_policies)
