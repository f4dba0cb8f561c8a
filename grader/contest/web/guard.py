"""What holds for every request and reply: a limit on the body, the time of its arrival, and the browser's policies."""

import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grader.contest.store.database import Contest
from grader.contest.web.rendering import POLICY
from grader.core.uploads import over_limit

_FORM_BYTES = 64 << 10
"""For a form without a file, and for what surrounds a file."""
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, contest: Contest) -> None:
        self._app, self._contest = app, contest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, upload_bytes = Headers(scope=scope), self._contest.config.upload_bytes
        declared = int(headers.get("content-length", 0))
        has_file = headers.get("content-type", "").lower().startswith("multipart/")
        limit, taken = _FORM_BYTES + upload_bytes * has_file, 0

        def check(size: int) -> None:
            if size > limit:
                raise HTTPException(413, str(over_limit(upload_bytes)) if has_file else "The request is too large.")

        async def receive_within_limit() -> Message:
            nonlocal taken
            check(declared)
            message = await receive()
            check(taken := taken + len(message.get("body", b"")))
            # The last byte counts, or an upload begun in time could be finished at leisure.
            scope.setdefault("state", {})["received"] = time.time()
            return message

        async def send_with_policies(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive_within_limit, send_with_policies)
