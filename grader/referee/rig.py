"""What a device must do for a round, and how the CPU does it."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from grader.arena.memory import Arena
from grader.referee.layout import Span
from grader.referee.link import Link, Reply
from grader.result import Ceilings

_AWAKE_SECONDS = 0.01
_STOLEN_SECONDS = 100e-6
"""A thread's last moments before it stops can be counted late."""


@dataclass(frozen=True, kw_only=True)
class Script:
    """One timed round: reveal `writes`, let the player obey `order`, freeze `reads`."""

    order: str
    writes: list[Span] = field(default_factory=list)
    reads: list[Span] = field(default_factory=list)
    used: int = 0
    """How much of the arena the call can touch."""
    early: bool = False
    grace: float = 1.0
    """Seconds to wait for the call to return behind the closed gate."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    raw_us: float
    """Stop minus start, with the cost of an empty round still in it."""
    intrusion_us: float = 0.0
    """How long someone else may have run while the referee revealed or froze."""
    blocked: bool = False
    """The call did not return while the gate was closed."""


class Rig(ABC):
    name: str
    cache: str
    arena: Arena
    has_gate: bool
    resolution: tuple[float, float]
    """The half-width that an interval aims for: microseconds, or a share of the median, whichever is larger."""
    peak_bytes_per_second: float | None = None
    l2_bytes: int | None = None

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def open_arena(self, size: int) -> None:
        self.arena = Arena.create(size, self.device)

    def write(self, spans: list[Span]) -> None:
        for span in spans:
            self.arena.bytes[span.at : span.at + len(span.data)].copy_(span.data)

    def read(self, spans: list[Span]) -> None:
        for span in spans:
            span.data.copy_(self.arena.bytes[span.at : span.at + len(span.data)])

    @abstractmethod
    def run(self, link: Link, script: Script) -> tuple[Reading, Reply]: ...

    def reserve(self) -> None:  # noqa: B027
        """Hold on to as much memory as the referee has needed so far, so that the player cannot take it."""

    def time_empty_kernel(self) -> float:
        """By the device's own events, in the referee."""
        return 0.0

    def free_bytes(self) -> int:
        """Device memory that neither side holds."""
        return 0

    def ceilings(self, flops_type: str | None) -> Ceilings | None:
        return None


class CpuRig(Rig):
    """Every process of the player is stopped while inputs are written and outputs frozen."""

    name, cache, has_gate, resolution = "cpu", "untouched", False, (20.0, 0.02)

    def run(self, link: Link, script: Script) -> tuple[Reading, Reply]:
        freezer = link.box.freezer()
        link.order(script.order, gated=True)
        link.expect("queued")
        with _in_time(link) as deadline:
            freezer.freeze(deadline)
        self.write(script.writes)
        link.order("go")
        stolen = freezer.stolen_seconds()
        start = time.perf_counter()
        freezer.thaw()
        # Waking from sleep can take a virtual machine 0.3 ms, which the short empty round would not show.
        while not (reply := link.expect_within("idle", 0)) and time.perf_counter() < start + _AWAKE_SECONDS:
            os.sched_yield()
        reply = reply or link.expect("idle")
        with _in_time(link) as deadline:
            stop = freezer.freeze(deadline)
        self.read(script.reads)
        stolen = max(stolen, freezer.stolen_seconds())
        freezer.thaw()
        intrusion = float("inf") if stolen > _STOLEN_SECONDS else 0.0
        return Reading(raw_us=(stop - start) * 1e6, intrusion_us=intrusion), reply


@contextmanager
def _in_time(link: Link) -> Iterator[float]:
    start = time.monotonic()
    try:
        yield link.deadline
    except TimeoutError:
        link.out_of_time()
    link.budget.spent += time.monotonic() - start
