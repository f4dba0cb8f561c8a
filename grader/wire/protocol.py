"""What the clerk and a referee tell each other. Both are trusted, and always of the same version."""

import os
import time
from dataclasses import dataclass, field
from typing import Any

import msgspec
import orjson

from grader.core.building import BuildRun, Plan
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Advice, CaseResult, Ceilings, Clock, Host, Isolation, Verdict
from grader.wire.orders import Load

_ACTIVITY_BYTES = 2048


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Sent first. The players are forked with this in memory, so it holds nothing secret."""

    gpu: str | None
    """The card's UUID, or None for the CPU."""
    policy: dict[str, Any] | None
    """A `sandbox.Policy`, or None if no submission will run."""
    timed: bool = False
    """Whether the referee's clock runs."""
    spare: bool = False
    """Whether a second player is forked, to calibrate again once the submission is dead."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What one referee is to do. It is sent only after the players are forked."""

    problem: Problem
    options: Options
    folder: str = ""
    """The referee's own temporary folder."""
    key: str | None = None
    """The private key's path, which the referee shuts itself out of."""
    submission_name: str = ""
    needs_isolation: bool = True
    inspector: str | None = None
    """`module:function` to run on the loaded problem, in place of a grading."""
    plan: Plan = field(default_factory=Plan)
    build_run: BuildRun | None = None
    """A build to run in place of a grading."""
    may_restart: bool = False
    """Whether the grading may end early so that the clerk can build, without the GPU, what the submission asks for."""

    @property
    def load(self) -> Load:
        problem, name = self.problem, self.submission_name
        return Load(name=name, entry=problem.entry, signature=problem.signature, driver=problem.driver, plan=self.plan)


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What the referee found. The clerk turns it into a `Result`."""

    verdict: Verdict
    message: str
    bad_usage: bool = False
    """The request itself was at fault, which only the problem's code or the host could show."""
    cases: tuple[CaseResult, ...] = ()
    complete: bool = False
    replay_seed: str | None = None
    passes_home: bool = False
    weak_problem: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    log: str = ""
    host: Host = field(default_factory=Host)
    clock: Clock | None = None
    ceilings: Ceilings | None = None
    isolation: Isolation = field(default_factory=Isolation)
    advice: Advice | None = None
    inspected: Any = None
    needs_build_after: float | None = None
    """If the grading ended for a restart, the seconds that the submission had used to load and for its first calls."""
    needs_own_inputs: bool = False
    """The grading ended because the reference broke the device on changed inputs."""
    message_is_public: bool = False
    log_is_public: bool = False
    """Whether each is known to hold nothing from a hidden case. Otherwise a problem that has any does not show it."""


@dataclass(frozen=True)
class Activity:
    """What the referee is doing, and whose fault it is if it dies or hangs there.

    It lies in a shared file, so that a referee stuck in native code has already said so.
    """

    place: str
    verdict: Verdict
    seconds: float
    since: float = field(default_factory=time.monotonic)

    def write(self, fd: int) -> None:
        os.pwrite(fd, orjson.dumps(self).ljust(_ACTIVITY_BYTES), 0)

    @classmethod
    def read(cls, fd: int) -> "Activity | None":
        """None if it is being rewritten."""
        data = os.pread(fd, _ACTIVITY_BYTES, 0)
        try:
            return msgspec.convert(orjson.loads(data), cls) if data == os.pread(fd, _ACTIVITY_BYTES, 0) else None
        except ValueError:
            return None
