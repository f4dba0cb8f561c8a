"""What a device must do for a round."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import torch

from grader.arena.memory import Arena
from grader.core.result import Ceilings
from grader.referee.link import Link
from grader.referee.memory.layout import Region
from grader.referee.timing.handshake import LATE, Handshake
from grader.referee.timing.reading import Reading
from grader.referee.timing.rules import TimingRules
from grader.referee.timing.waking import Waking
from grader.wire import orders
from grader.wire.orders import Reply
from grader.wire.protocol import CardFacts


@dataclass(frozen=True, kw_only=True)
class Script:
    """One timed round: reveal `writes`, let the player run, freeze `reads`."""

    empty: bool = False
    """Whether a short kernel of known length runs in place of the submission."""
    writes: list[Region] = field(default_factory=list)
    reads: list[Region] = field(default_factory=list)
    used: int = 0
    """How much of the arena the call can touch."""
    handshake: Handshake = LATE
    grace: float = 1.0
    """Seconds to wait for the call to return behind the closed gate."""
    seed: int = 0
    waking: Waking | None = None
    """With it, a GPU's round keeps the host still."""
    holds_host: bool = False
    wake_us: float | None = None
    """These two are for the empty rounds that measure how the host wakes."""

    def order(self, gate: orders.Gate) -> orders.Order:
        if self.empty:
            return orders.Empty(gate=gate, bare=self.handshake.bare)
        return orders.Call(gate=gate, seed=self.seed)

    @property
    def wakes_after_us(self) -> float | None:
        """How long after the start the player's processes wake. None if they are not stopped at all."""
        if not self.waking:
            return self.wake_us
        return self.waking.wake_us(self.handshake, size=sum(len(region.data) for region in self.writes))


class Rig(ABC):
    cache: str
    arena: Arena
    peak_bytes_per_second: float = 0.0
    is_in_a_round: bool = False
    """It stays so after a round that broke off, whose work may still be queued."""
    tick_us: float = 0.0
    """The step of the timer that stamps a GPU's rounds."""

    def __init__(self, device: torch.device, rules: TimingRules) -> None:
        self.device, self.rules = device, rules

    def open_arena(self, size: int) -> None:
        self.arena = Arena.create(size, self.device)

    def wipe_arena(self) -> None:
        self.arena.bytes.zero_()
        self.write([])  # which waits for a GPU

    def write(self, regions: list[Region]) -> None:
        for region in regions:
            self.arena.bytes[region.at : region.at + len(region.data)].copy_(region.data)

    def read(self, regions: list[Region]) -> None:
        for region in regions:
            region.data.copy_(self.arena.bytes[region.at : region.at + len(region.data)])

    @abstractmethod
    def run(self, link: Link, script: Script) -> tuple[Reading, Reply]: ...

    def make_stop_contexts(self) -> None:
        """A GPU's rounds are timed rightly only after this."""
        return

    def time_empty_kernel(self) -> float:
        """By the device's own events, in the referee."""
        return 0.0

    def time_short_kernel(self) -> float:
        """That of the empty rounds, in the same way."""
        return 0.0

    def ceilings(self, flops_type: str | None) -> Ceilings | None:
        return None

    def card_facts(self) -> CardFacts | None:
        return None
