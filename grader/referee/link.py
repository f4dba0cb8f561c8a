"""The referee's only view of a player: orders go out, small checked replies come back, and the waits are charged.

A reply can end a wait, add a note, or choose among the verdicts that blame the submission. It never gives a time.
"""

import contextlib
import functools
import math
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from grader.core.result import Verdict
from grader.referee.stop import Stop, WrongAnswer
from grader.sandbox import Box, Facts, Policy
from grader.sandbox.processes import Freezer
from grader.wire.channel import Channel, Closed, Malformed
from grader.wire.orders import Build, Go, Load, Order, Reply, read_reply

MESSAGE_LIMIT = 64 << 10
MAX_TEXT = 10_000
HARNESS_SECONDS = 120.0
STACK_SECONDS = 0.2


@dataclass
class Budget:
    """Seconds that the referee may spend waiting for the player."""

    purpose: str
    seconds: float
    spent: float = 0.0


class NeedsBuild(Exception):
    """The player asks for a build, and may have it. Nothing that it did so far has failed a check."""

    def __init__(self, seconds_spent: float) -> None:
        self.seconds_spent = seconds_spent


class Link:
    def __init__(self, box: Box, channel: Channel, policy: Policy) -> None:
        self.box, self.channel, self._policy = box, channel, policy
        self.budget = Budget("starting the sandbox", HARNESS_SECONDS)
        self.loaded = False
        """Whether the submission has begun to load. Until then, every failure of the player is the grader's own."""
        self._may_restart, self._crash = False, Verdict.GRADER_ERROR

    @contextlib.contextmanager
    def charging(self, budget: Budget, *, may_restart: bool = False) -> Iterator[None]:
        """Waits are charged to `budget` meanwhile. With `may_restart`, a request for a build raises `NeedsBuild`."""
        before = self.budget, self._may_restart
        self.budget, self._may_restart = budget, may_restart
        try:
            yield
        finally:
            self.budget, self._may_restart = before

    @functools.cached_property
    def freezer(self) -> Freezer:
        return self.box.freezer()

    def load(self, order: Load | Build) -> None:
        self.loaded, self._crash = True, Verdict.BUILD_ERROR
        self.ask(order)
        self._crash = Verdict.RUNTIME_ERROR

    @property
    def deadline(self) -> float:
        return time.monotonic() + self.budget.seconds - self.budget.spent

    def order(self, order: Order, *, fd: int | None = None) -> None:
        start = time.monotonic()
        try:
            self.channel.send(order, self.deadline)
            if fd is not None:
                self.channel.send_fds([fd], self.deadline)
        except TimeoutError:
            self.out_of_time()
        except Closed:
            self._died()
        self.budget.spent += time.monotonic() - start

    def ask(self, order: Order, *, limit: int = MESSAGE_LIMIT) -> Reply:
        """An order with no gate. Only during these may the player ask for a build."""
        self.order(order)
        while (reply := self.expect("idle", limit, or_kind="needs_build")).type == "needs_build":
            if self._may_restart:
                self.finish()
                raise NeedsBuild(self.budget.spent)
            self.order(Go())
        return reply

    def expect(self, kind: str, limit: int = MESSAGE_LIMIT, or_kind: str = "") -> Reply:
        return self.expect_within(kind, math.inf, limit, or_kind) or self.out_of_time()

    def expect_within(self, kind: str, seconds: float, limit: int = MESSAGE_LIMIT, or_kind: str = "") -> Reply | None:
        if self.budget.spent > self.budget.seconds:
            self.out_of_time()
        start = time.monotonic()
        try:
            message = self.channel.receive(min(self.deadline, start + seconds), limit)
            self.budget.spent += time.monotonic() - start
            reply = None if message is None else read_reply(message)
            if reply and reply.type not in (kind, or_kind, "failed"):
                raise Malformed(f"'{reply.type}' out of turn")
        except Malformed as error:
            self._stop(Verdict.RULE_VIOLATION, f"The submission's process sent the referee {error}.")
        except Closed:
            self._died()
        if reply and reply.type == "failed":
            self._failed(reply)
        return reply

    def freeze(self, freezer: Freezer) -> float:
        """Stop the player's processes, on its budget. Returns the `perf_counter` at which all were seen stopped."""
        start = time.monotonic()
        try:
            stopped_at = freezer.freeze(self.deadline)
        except TimeoutError:
            self.out_of_time()
        self.budget.spent += time.monotonic() - start
        return stopped_at

    def out_of_time(self) -> NoReturn:
        if self.loaded:  # the harness answers this signal by printing its Python stack to the log
            self.box.signal(signal.SIGURG)
            time.sleep(STACK_SECONDS)
        self._stop(Verdict.TIME_LIMIT, f"Over the limit of {self.budget.seconds:g} s for {self.budget.purpose}.")

    def kill(self, grace: float = 0.0) -> Facts:
        """Closes the socket too: a descriptor sent down it, and never read, would keep a GPU context alive."""
        facts = self.box.stop(grace)
        self.channel.socket.close()
        return facts

    def finish(self) -> None:
        """Kill the player. Raises `Stop` if it broke a limit on the way."""
        if limit := self.kill().limit:
            raise self._over(limit)

    def _stop(self, verdict: Verdict, message: str) -> NoReturn:
        self.finish()
        if not self.loaded:
            raise Stop(Verdict.GRADER_ERROR, f"The sandbox failed with no submission loaded: {message}")
        raise Stop(verdict, message)

    def _over(self, limit: str) -> Stop:
        policy = self._policy
        if limit == "memory":
            return Stop(Verdict.MEMORY_LIMIT, f"Over the memory limit of {policy.memory_bytes >> 20} MiB.")
        if limit == "disk":
            return Stop(Verdict.GRADER_ERROR, "The disk that holds TMPDIR is full. Free some space on it.")
        if limit == "processes":
            return Stop(Verdict.RULE_VIOLATION, f"Over the limit of {policy.processes} processes at once.")
        return Stop(Verdict.RULE_VIOLATION, f"Over the limit of {policy.scratch_bytes >> 20} MiB of scratch space.")

    def _failed(self, reply: Reply) -> NoReturn:
        text = reply.text[:MAX_TEXT] or "The submission failed, and did not say why."
        if self.loaded and not self.kill().limit:
            if reply.cause == "scratch":
                raise self._over("scratch")
            if reply.cause == "output":
                raise WrongAnswer(text)
            if reply.cause == "build":  # an extension did not compile, which is the same fault in a call as on import
                raise Stop(Verdict.BUILD_ERROR, text)
        self._stop(Verdict.MEMORY_LIMIT if reply.cause == "memory" else self._crash, text)

    def _died(self) -> NoReturn:
        facts = self.kill(grace=2.0)
        if facts.signal is not None:
            name = {each.value: each.name for each in signal.Signals}.get(facts.signal, f"signal {facts.signal}")
            how = f"was killed by {name} ({signal.strsignal(facts.signal)})"
        elif facts.exit_code is not None:
            how = f"exited with code {facts.exit_code} before the grading was over"
        else:
            how = "closed its connection to the referee"
        self._stop(self._crash, f"The submission's process {how}.")
