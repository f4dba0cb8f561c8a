"""What the clerk and a referee tell each other. They are always of the same version, but see `clerk/hearsay.py`.

A referee gets one `Assignment`. `Building` and `Grading` go on with a `Seat` for each player that it is to hold.
"""

import os
import time
from dataclasses import dataclass, field
from typing import Any

import msgspec
import orjson

from grader.core.building import BuildRun
from grader.core.options import Method
from grader.core.problem import Problem
from grader.core.result import Advice, CaseResult, Ceilings, Clock, Host, Isolation, Progress, Verdict
from grader.wire.orders import Load

_ACTIVITY_BYTES = 2048


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


@dataclass(frozen=True, kw_only=True)
class CardFacts:
    """What one referee found out about a GPU, so that later ones need not."""

    cubin: bytes
    """The clock's kernels."""
    tick_us: float
    bytes_per_us: float
    """Of a copy."""
    flops_per_second: dict[str, float] = field(default_factory=dict)


class Building(_Message, frozen=True, kw_only=True):
    run: BuildRun


class _OnAProblem(_Message, frozen=True, kw_only=True):
    problem: Problem
    gpu: str | None
    """The card's UUID, or None for the CPU."""
    key: str | None
    """The private key's path, which the referee shuts itself out of."""


class Inspecting(_OnAProblem, frozen=True, kw_only=True):
    inspector: str
    """`module:function`, to run on the loaded problem."""


class Grading(_OnAProblem, frozen=True, kw_only=True):
    method: Method
    card: CardFacts | None = None
    rehearses_all: bool = False
    """Before the first case runs, so that one arena serves every attempt."""


Assignment = Building | Inspecting | Grading


class Seat(_Message, frozen=True, kw_only=True):
    """A submission's sandbox. The sockets to it, and then to any spare player, follow as descriptors."""

    load: Load
    policy: dict[str, Any]
    """Its `sandbox.Policy`."""
    needs_isolation: bool
    build_seconds: float
    run_seconds: float
    may_restart: bool = False
    """Whether the grading may end early so that the clerk can build, without the GPU, what the submission asks for."""
    saves_cache: bool = False
    kernel_share: bool = False
    baseline_inputs: dict[str, str] | None = None
    """As in `Problem`. A referee that was kept for samples can then time their baseline."""
    in_company: bool = False
    """Other referees may have contexts on the device. So it must be claimed for timing, and nobody is a stranger."""
    allowance: int | None = None
    """The bytes of GPU memory for the referee and the player together, if they do not have it all."""


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """What the referee found. The clerk turns it into a `Result`."""

    verdict: Verdict
    message: str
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
    message_is_public: bool = False
    log_is_public: bool = False
    """Whether each is known to hold nothing from a hidden case. Otherwise a problem that has any does not show it."""


class Stepped(_Message, frozen=True):
    step: Progress


class Measured(_Message, frozen=True):
    """Sent once, before the problem's code loads. Other problems' referees run its machine code as their clock."""

    card: CardFacts | None


class Judged(_Message, frozen=True):
    judgement: Judgement
    card: CardFacts | None = None
    """The clerk fills it in, from `Measured`."""
    needs_bytes: int | None = None
    """The least `Seat.allowance` for this problem, once that is known."""
    can_go_on: bool = False
    """The referee is fit for another seat."""


class Claims(_Message, frozen=True):
    device: bool
    """True asks for the device alone, and is sent back as the answer. False gives it up."""


class WantsRoom(_Message, frozen=True):
    """The problem does not fit its allowance."""

    needs_bytes: int | None


class Inspected(_Message, frozen=True):
    value: Any


class WantsBuild(_Message, frozen=True):
    seconds_spent: float
    """What the submission had used to load and for its first calls."""


class WantsOwnInputs(_Message, frozen=True):
    """The reference broke the device on changed inputs."""


class BadUsage(_Message, frozen=True):
    """The request itself was at fault, which only the problem's code or the host could show."""

    message: str


Ending = Judged | Inspected | WantsBuild | WantsOwnInputs | WantsRoom | BadUsage
Report = Stepped | Measured | Claims | Ending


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
