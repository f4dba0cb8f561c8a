"""Keeps a player's processes stopped during a GPU's context switches, so that their work is never off the clock.

They are stopped before the inputs appear. A call that has queued all its work needs no host, so they stay stopped
until its outputs are frozen. In a late round they wake as the switch in ends, and stop again at the done flag.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from grader.referee.link import Link
from grader.wire.orders import Reply

Condition = Callable[[], bool]
_LISTEN_EVERY_US = 2000.0
_MOST_STARVED_SECONDS = 0.05


def now_us() -> float:
    return time.perf_counter() * 1e6


class Replies:
    """Waits for the GPU by polling, and meanwhile takes the player's replies, which may say that it has failed."""

    def __init__(self, link: Link, *, queued: int) -> None:
        """`queued` is how often the player is to say so, before it says that it is idle."""
        self._link, self._due = link, ["queued"] * queued + ["idle"]
        self._last: Reply | None = None

    def wait_until(self, condition: Condition, most_us: float = math.inf) -> bool:
        """False if it still does not hold after `most_us`."""
        began = charged = now_us()
        while not (holds := condition()) and (now := now_us()) < began + most_us:
            if now > charged + _LISTEN_EVERY_US:
                self._link.budget.spent += (now - charged) / 1e6
                self.take(0)
                charged = now_us()
        self._link.budget.spent += (now_us() - charged) / 1e6
        return holds

    def idle(self) -> Reply:
        """The player says that it is idle, which proves nothing."""
        while self._due:
            self.take(math.inf) or self._link.out_of_time()
        assert self._last
        return self._last

    def take(self, seconds: float) -> bool:
        """Whether the next reply came within so long."""
        if reply := self._link.expect_within(self._due[0] if self._due else "failed", seconds):
            self._last, self._due = reply, self._due[1:]
        return reply is not None


@dataclass(frozen=True)
class Marks:
    """What the referee's host can see of a round. One that leaves the host still shows only that it is over."""

    started: Condition
    done: Condition
    over: Condition
    """The outputs are frozen."""


@dataclass(frozen=True)
class Awake:
    """When the host's turn ended, in µs from the start. Both are 0 if the round was done before it woke."""

    done_us: float = 0.0
    stopped_us: float = 0.0
    escaped: bool = False
    """A process was running when the inputs appeared."""


class StillHost:
    def __init__(self, link: Link) -> None:
        self._link, self._freezer = link, link.freezer

    def is_blocked(self, replies: Replies, grace: float) -> bool:
        """Whether the call does not return in `grace` seconds of its own, through which a sync spins.

        A call that has only lost its processor has work left to queue, and stopping it now would make it wrong.
        """
        enough, deadline = self._freezer.cpu_seconds() + grace, time.monotonic() + grace + _MOST_STARVED_SECONDS
        while not replies.take(grace):
            if self._freezer.cpu_seconds() >= enough or time.monotonic() > deadline:
                return True
            grace = 0.0005
        return False

    def play(
        self, replies: Replies, release: Callable[[], None], marks: Marks, *, wakes: bool, wake_us: float
    ) -> Awake:
        """`release` lets the GPU begin the round. However it ends, the player is awake afterwards."""
        try:
            self._stop()
            escaped = not self._freezer.holds()
            release()
            return Awake(*(self._woken if wakes else self._left_still)(replies, marks, wake_us), escaped)
        finally:
            self._freezer.thaw()

    def _left_still(self, replies: Replies, marks: Marks, wake_us: float) -> tuple[float, float]:
        """A round that is not over by then needs the host after all, and pays for the whole wait."""
        began = now_us()
        if replies.wait_until(marks.over, wake_us):
            return 0.0, 0.0
        self._freezer.thaw()
        replies.wait_until(marks.over)
        waited = now_us() - began
        return waited, waited

    def _woken(self, replies: Replies, marks: Marks, wake_us: float) -> tuple[float, float]:
        """If the referee sees the start late, the player only wakes late, which no cheat gains by."""
        replies.wait_until(marks.started)
        began, turn = now_us(), (0.0, 0.0)
        if not replies.wait_until(marks.done, wake_us):
            self._freezer.thaw()
            replies.wait_until(marks.done)
            turn = now_us() - began, self._stop() - began
        replies.wait_until(marks.over)
        return turn

    def _stop(self) -> float:
        """Returns the `now_us` at which all were seen to be stopped."""
        return self._link.freeze(self._freezer) * 1e6
