"""Length-prefixed JSON objects over a Unix socket, with a limit on size and a deadline on every step."""

import math
import os
import select
import socket
import time
from collections.abc import Sequence
from typing import Any

import msgspec
import orjson

TRUSTED_LIMIT = 256 << 20
_HEADER = 4
_AWAKE_SECONDS = 0.002


class Closed(Exception):
    """The other side is gone."""


class Malformed(Exception):
    """The other side sent something that is no message."""


class Channel:
    """Deadlines are `time.monotonic` values. Reads never run ahead, so later messages stay out of this process."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self.stays_awake = False
        """Poll for a moment before sleeping. Waking up three times a round would add a tenth to a GPU's rounds."""
        self._pending = bytearray()
        sock.setblocking(False)

    def _wait(self, event: int, deadline: float | None) -> bool:
        poll = select.poll()
        poll.register(self.socket, event)
        awake_until = min(time.monotonic() + _AWAKE_SECONDS, math.inf if deadline is None else deadline)
        while self.stays_awake and time.monotonic() < awake_until and not poll.poll(0):
            os.sched_yield()
        return bool(poll.poll(None if deadline is None else min(max(deadline - time.monotonic(), 0), 1e6) * 1e3))

    def send(self, message: Any, deadline: float | None = None) -> None:
        """Raises TimeoutError if the other side stops reading."""
        rest = memoryview(framed(message))
        while rest:
            try:
                rest = rest[self.socket.send(rest, socket.MSG_NOSIGNAL) :]
            except BlockingIOError:
                if not self._wait(select.POLLOUT, deadline):
                    raise TimeoutError from None
            except OSError:
                raise Closed from None

    def receive(self, deadline: float | None = None, limit: int = TRUSTED_LIMIT) -> dict[str, Any] | None:
        """None at the deadline; a message that is half in is kept for the next call."""
        while True:
            size = int.from_bytes(self._pending[:_HEADER]) if len(self._pending) >= _HEADER else 0
            if size > limit:
                raise Malformed(f"a message of {size} bytes, where the limit is {limit}")
            if len(self._pending) == _HEADER + size:
                body, self._pending = self._pending[_HEADER:], bytearray()
                return parse(body)
            if not self._wait(select.POLLIN, deadline):
                return None
            try:
                data = self.socket.recv(min(_HEADER + size - len(self._pending), 1 << 20))
            except BlockingIOError:
                continue
            except OSError:
                raise Closed from None
            if not data:
                raise Closed
            self._pending += data

    def has_news(self) -> bool:
        return self._wait(select.POLLIN, time.monotonic())

    def send_fds(self, fds: Sequence[int], deadline: float | None = None) -> None:
        if not self._wait(select.POLLOUT, deadline):
            raise TimeoutError
        try:
            socket.send_fds(self.socket, [b"."], fds, socket.MSG_NOSIGNAL)
        except OSError:
            raise Closed from None

    def receive_fds(self, count: int) -> list[int]:
        self._wait(select.POLLIN, None)
        if not (fds := socket.recv_fds(self.socket, 1, count)[1]):
            raise Closed
        return fds


def framed(message: Any) -> bytes:
    body = msgspec.json.encode(message)
    return len(body).to_bytes(_HEADER) + body


def parse(body: bytes | bytearray) -> dict[str, Any]:
    try:
        message = orjson.loads(body)  # refuses nesting beyond 1024
    except orjson.JSONDecodeError:
        raise Malformed("a message that is not JSON") from None
    if not isinstance(message, dict):
        raise Malformed("a message that is not an object")
    return message
