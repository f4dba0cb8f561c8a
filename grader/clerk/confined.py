"""The clerk's hold on a referee in a sandbox, whose players are that sandbox's guests. It may lie, or never end."""

import contextlib
import dataclasses
import functools
import math
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from grader.clerk import confinement, hearsay
from grader.clerk.launch import Child, Launcher
from grader.clerk.players import PlayerProcess
from grader.clerk.supervise import RefereeProcess, Tick
from grader.core.result import Isolation, Verdict
from grader.errors import GraderError
from grader.host import advice
from grader.host.gpus import Gpu
from grader.sandbox import Box, SandboxError, linux
from grader.sandbox.processes import Freezer
from grader.wire.channel import Closed, Malformed
from grader.wire.protocol import Assignment, Building, Ending, Grading, Inspecting, Judged, Judgement, Report, Seat

ATTEMPT_SECONDS = 3600.0
"""Whatever the problem's limits are, and whatever the referee says that it is doing."""
CLAIM_SECONDS = 120.0
"""For so long in all, one attempt may keep the others on its device stopped."""
_REST_SECONDS = 1.0


class Overstayed(Exception):
    """The referee kept a shared device for too long, and is dead. The submission can still be graded alone."""


class _Endless(Exception):
    pass


def start_referee(launcher: Launcher, assignment: Assignment, tick: Tick) -> RefereeProcess:
    """On a host that has never confined one, a problem from its own files runs unconfined, and its result says so."""
    if isinstance(assignment, Building) or not confinement.confines_referee(assignment.problem):
        return RefereeProcess(launcher, assignment)
    with contextlib.ExitStack() as stack:
        referee = stack.enter_context(contextlib.closing(ConfinedReferee(launcher, assignment)))
        if (why_not := referee.await_sandbox(tick)) is None:
            launcher.has_confined = True
            stack.pop_all()
            return referee
    if launcher.has_confined:
        raise GraderError(f"The referee's sandbox failed: {why_not}. Run `grade doctor`.")
    if assignment.problem.foreign:
        raise GraderError(
            "A problem that was sent to the grader runs only in a sandbox with namespaces and seccomp, and "
            f"this host gave none: {why_not}. {advice.to_get('namespaces')} "
            "Or install the problem on this host, if you trust its code."
        )
    return RefereeProcess(launcher, assignment)


class ConfinedReferee(RefereeProcess):
    """It is of use only once `await_sandbox` has succeeded. Only a foreign problem's time and messages are bounded."""

    is_confined = True
    _patience = CLAIM_SECONDS

    def __init__(self, launcher: Launcher, assignment: Grading | Inspecting) -> None:
        self._assignment, gpu = assignment, Gpu(assignment.gpu) if assignment.gpu else None
        self._policy = confinement.referee_policy(assignment.problem, gpu, assignment.key)
        self._namespaces: list[int] = []
        self._ends_at, self._claim_left, self._claimed_at = math.inf, CLAIM_SECONDS, math.inf
        if assignment.problem.foreign:
            self._most_bytes = hearsay.MESSAGE_BYTES
        super().__init__(launcher, assignment)

    def _fork(self, stack: contextlib.ExitStack, assignment: Assignment, fds: list[int]) -> Child:
        self._control, theirs = socket.socketpair()
        self._box = Box(stack.enter_context(self._control))
        stack.callback(linux.close_each, self._namespaces)
        with theirs:
            return self._launcher.fork("confined referee", (assignment, self._policy), [theirs.fileno(), *fds])

    def await_sandbox(self, tick: Tick) -> str | None:
        """Says why the host gave none. Then nothing has run."""
        self.child.pid(tick)
        try:
            self._box.confinement()
            self._namespaces += self._channel.receive_fds(2)
        except (SandboxError, Closed) as error:
            return str(error) or "the referee died"
        return None

    def pid(self, tick: Tick) -> int:
        """Of the sandbox's first process. Its warden is never stopped, so that the limits always hold."""
        return self._box.top

    def start_player(self, policy: dict[str, Any], files: tuple[int, ...]) -> PlayerProcess:
        return PlayerProcess(self._launcher, policy, files, self._namespaces)

    def rest(self) -> bool:
        """The problem's threads would otherwise run on while others are timed."""
        with contextlib.suppress(TimeoutError):
            self._freezer.freeze(time.monotonic() + _REST_SECONDS)
            return True
        return False

    @functools.cached_property
    def _freezer(self) -> Freezer:
        return Freezer(self._box.top)

    def close(self) -> None:
        with self._stack:
            self._dismiss()
            self.child.see_off(kill=False)

    def _dismiss(self) -> None:
        """Its warden kills it, and its players die with it."""
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def follow(
        self,
        tick: Tick,
        seat: Seat | None = None,
        players: Sequence[PlayerProcess] = (),
        grant: Callable[[bool], None] = lambda wanted: None,
    ) -> Ending:
        """Also raises `Overstayed`."""
        held = self._box.confinement()
        isolation = Isolation(layers=held.layers, missing=held.missing, gaps=held.gaps, confined_referee=True)
        self._hearing = hearsay.Hearing(self._assignment, seat, isolation)
        self._ends_at, self._claim_left, self._claimed_at = time.monotonic() + ATTEMPT_SECONDS, CLAIM_SECONDS, math.inf
        self._freezer.thaw()
        try:
            ending = super().follow(tick, seat, players, functools.partial(self._grant, grant))
        except (hearsay.Unbelievable, Malformed) as error:
            ending = self._fault(f"The problem's code had its referee send {error}.")
        except _Endless:
            ending = self._fault(f"A problem that was sent to the grader gets {ATTEMPT_SECONDS:g} s for a grading.")
        except BaseException:
            self._dismiss()
            raise
        if not isinstance(ending, Judged):
            return ending
        said = dataclasses.replace(ending.judgement, isolation=isolation)
        if said.verdict is Verdict.PROBLEM_ERROR and not self._assignment.problem.foreign:
            said = dataclasses.replace(said, message=confinement.with_hint(said.message))
        return msgspec.structs.replace(ending, judgement=said)

    def _grant(self, grant: Callable[[bool], None], wanted: bool) -> None:
        grant(wanted)
        self._claim_left -= max(time.monotonic() - self._claimed_at, 0)
        self._claimed_at = time.monotonic() if wanted else math.inf

    def _read(self, message: dict[str, Any]) -> Report:
        try:
            return self._hearing.believe(super()._read(message))
        except msgspec.ValidationError:
            raise Malformed("a message of no known form") from None

    def _check_time(self) -> None:
        if not self._assignment.problem.foreign:
            return
        if time.monotonic() > self._claimed_at + self._claim_left:
            raise Overstayed
        if time.monotonic() > self._ends_at:
            raise _Endless

    def _fault(self, message: str) -> Judged:
        self._dismiss()
        return Judged(Judgement(verdict=Verdict.PROBLEM_ERROR, message=message))

    def _blame_for_silence(self, *, hung: bool) -> Judgement:
        judgement, limit = super()._blame_for_silence(hung=hung), None
        with contextlib.suppress(SandboxError):
            limit = self._box.stop(grace=0 if hung else 1).limit
        if limit is None:  # the activity file is the referee's word too
            is_failure = judgement.verdict is not Verdict.ACCEPTED
            return judgement if is_failure else dataclasses.replace(judgement, verdict=Verdict.PROBLEM_ERROR)
        bounds = {
            "memory": f"{self._policy['memory_bytes'] >> 20} MiB of memory",
            "processes": f"{self._policy['processes']} processes",
            "scratch": f"{self._policy['scratch_bytes'] >> 20} MiB of scratch space",
        }
        message = f"The problem's code went over its referee's limit of {bounds[limit]}."
        return dataclasses.replace(judgement, verdict=Verdict.PROBLEM_ERROR, message=message)
