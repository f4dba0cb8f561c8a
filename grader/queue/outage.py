"""Rides out a time without the database, such as its restart."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from grader.errors import Cancelled
from grader.queue.database import Unreachable

P = ParamSpec("P")
T = TypeVar("T")
OUTAGE_SECONDS = 60.0
_RETRY_SECONDS = 0.3


@dataclass(frozen=True)
class Patience:
    """It lasts `OUTAGE_SECONDS`, or `timeout` if that is less. With `stop`, it lasts until that is set."""

    timeout: float = math.inf
    stop: threading.Event | None = None
    warn: Callable[[Unreachable], None] | None = None
    """Called once for each outage."""

    def call(self, use: Callable[P, T], *args: P.args, **named: P.kwargs) -> T:
        """`use` must be safe to repeat. Raises `Unreachable` at the end of its patience, or `Cancelled` on `stop`."""
        deadline, warn = time.monotonic() + (math.inf if self.stop else min(self.timeout, OUTAGE_SECONDS)), self.warn
        while True:
            try:
                return use(*args, **named)
            except Unreachable as error:
                if not time.monotonic() < deadline:
                    raise
                if warn:
                    warn(error)
                    warn = None
            if (self.stop or threading.Event()).wait(_RETRY_SECONDS):
                raise Cancelled("It was stopped while the database was away.")
