"""The outside clock.

A GPU runs one process's context at a time. The referee stamps start, opens the gate and waits; so whatever the
player runs, on any stream, falls between the referee's two stamps, along with two context switches.
"""

import math
import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from cuda.bindings import driver as cu

from grader.arena import cuda
from grader.arena.cuda import ok
from grader.arena.memory import DONE, GATE, HEAP, MIB, round_up
from grader.core.result import Ceilings
from grader.referee.link import Link
from grader.referee.memory.layout import Region
from grader.referee.timing.ceilings import flops_per_second
from grader.referee.timing.done_watch import DoneWatch
from grader.referee.timing.kernels import Kernels, compile_while_starting
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.timing.rules import GPU_RULES, TimingRules
from grader.referee.timing.still_host import Awake, Marks, Replies, StillHost, now_us
from grader.referee.timing.stopper import Stopper
from grader.wire.orders import Gate, Go, Reply
from grader.wire.protocol import CardFacts

Step = tuple[Callable[[], None], int]
"""A launch, and the bytes of copying that its time is worth."""

FEWEST_QUEUES = 4
"""With these, none of the rig's three streams waits for another."""
_STAMP_EVERY_US = 200.0
"""The referee's own work is stamped this often, so that a context switch within it stands out from its noise."""
_MOST_PIECES = 40
_SLACK, _LAUNCH_US = 1.3, 5.0
_CLOSING_SECONDS = 0.02
"""A blocked call may hold a lock of the driver's. Then its done flag cannot be queued, and the round needs its host."""


class CudaRig(Rig):
    def __init__(
        self,
        rules: TimingRules = GPU_RULES,
        cache: str = "cold",
        card: CardFacts | None = None,
        *,
        alone: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """The card is measured within `alone`, unless that has been done."""
        super().__init__(torch.device("cuda", 0), rules)
        can_discard = torch.cuda.get_device_capability() >= (8, 0)
        self.cache, self._ticket = "dirty" if cache == "cold" and not can_discard else cache, 0
        cubin = card.cubin if card else compile_while_starting()
        cuda.start()
        self._kernels = Kernels(cubin)
        self._short_kernel = cuda.short_kernel()
        self._events: list[Any] = []
        self._junk = self._bytes(2 * torch.cuda.get_device_properties(0).L2_cache_size)
        self._stopper = Stopper(self._kernels)
        self._least_handover_us = math.inf
        self._watch = DoneWatch()
        self._pinned = torch.zeros(1, dtype=torch.int32, pin_memory=True)
        self._go = self._pinned.numpy()
        self._side = cuda.new_stream()
        if card is None:
            with alone():
                card = CardFacts(cubin=cubin, tick_us=self._kernels.tick_us(), bytes_per_us=self._measure_copying())
        self._alone = alone
        self._card, self.tick_us, self._bytes_per_us = card, card.tick_us, card.bytes_per_us
        self.peak_bytes_per_second = max(_stated_bytes_per_second(), 2e6 * card.bytes_per_us)

    def make_stop_contexts(self) -> None:
        self._stopper.make_contexts(self._card.cubin, self.rules.stop_contexts)

    def _bytes(self, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def _measure_copying(self) -> float:
        size = round_up(min(512 * MIB, torch.cuda.mem_get_info()[0] // 16), MIB)
        source, target = self._bytes(size), self._bytes(size)
        self._kernels.overwrite(source.data_ptr(), size, 1)
        return size / self.time_by_events(partial(self._kernels.copy, target.data_ptr(), source.data_ptr(), size), 5)

    def ceilings(self, flops_type: str | None) -> Ceilings:
        known = self._card.flops_per_second
        if flops_type and flops_type not in known:
            with self._alone():
                known[flops_type] = flops_per_second(flops_type)
        flops = known[flops_type] if flops_type else None
        return Ceilings(bytes_per_second=2e6 * self._bytes_per_us, flops_per_second=flops, flops_type=flops_type)

    def card_facts(self) -> CardFacts:
        return self._card

    def write(self, regions: list[Region]) -> None:
        super().write(regions)
        cuda.synchronize()

    def _stamp(self, number: int) -> None:
        while len(self._events) <= number:
            self._events.append(ok(cu.cuEventCreate(0)))
        ok(cu.cuEventRecord(self._events[number], 0))

    def _between(self, first: int, second: int) -> float:
        return float(ok(cu.cuEventElapsedTime(self._events[first], self._events[second]))) * 1e3

    def _hold(self) -> None:
        """Nothing queued from now on runs until `_release`."""
        self._ticket += 1
        cuda.wait_for(self._pinned.data_ptr(), self._ticket)
        self._kernels.empty()

    def _release(self) -> None:
        self._go[0] = self._ticket

    def time_by_events(
        self, launch: Callable[[], object], repeats: int, *, flush: bool = False, hold: bool = True
    ) -> float:
        """The median time of trusted work in this process. Work that syncs with the host cannot be held back."""
        times = []
        for _ in range(repeats):
            if hold:
                self._hold()
            for step, _size in self._flush() if flush else ():
                step()
            self._stamp(0)
            launch()
            self._stamp(1)
            self._release()
            cuda.synchronize()
            times.append(self._between(0, 1))
        return statistics.median(times)

    def time_empty_kernel(self) -> float:
        return self.time_by_events(self._kernels.empty, 5, flush=True)

    def time_short_kernel(self) -> float:
        return self.time_by_events(partial(self._short_kernel.launch, 1, 32), 15, flush=True)

    def _pieces(self, size: int, total: int) -> list[tuple[int, int]]:
        length = round_up(max(int(self._bytes_per_us * _STAMP_EVERY_US), total // _MOST_PIECES), MIB)
        return [(start, min(length, size - start)) for start in range(0, size, length)]

    def _copies(self, regions: list[Region], *, inward: bool) -> list[Step]:
        steps: list[Step] = []
        total = sum(len(region.data) for region in regions)
        for region in regions:
            ends = (self.arena.address + region.at, region.data.data_ptr())
            to, source = ends if inward else ends[::-1]
            worth = 1 if (to | source) % 16 == 0 else 8
            for start, size in self._pieces(len(region.data), total):
                steps.append((partial(self._kernels.copy, to + start, source + start, size), worth * size))
        return steps

    def _flush(self) -> list[Step]:
        junk, size = self._junk.data_ptr(), len(self._junk)
        overwrite = (partial(self._kernels.overwrite, junk, size, self._ticket), size // 2)
        discard = (partial(self._kernels.discard, junk, size), size // 4)
        return [overwrite] if self.cache == "dirty" else [overwrite, discard]

    def _reveal(self, script: Script) -> list[Step]:
        copies, used = self._copies(script.writes, inward=True), max(script.used - HEAP, 0)
        if self.cache == "warm":
            return self._flush() + copies
        unpin: list[Step] = [
            (partial(self._kernels.unpin, self.arena.address + HEAP + start, length), length // 2)
            for start, length in self._pieces(used, used)
        ]
        return copies + unpin + self._flush()

    def _queue(self, steps: list[Step], allowed: list[float]) -> None:
        """Launch `steps` with stamps among them, and add to `allowed` how long each stretch may take."""
        stretch = 0.0
        for number, (launch, size) in enumerate(steps, 1):
            launch()
            stretch += _SLACK * size / self._bytes_per_us + _LAUNCH_US
            if stretch >= _STAMP_EVERY_US or number == len(steps):
                allowed.append(stretch)
                self._stamp(len(allowed))
                stretch = 0.0

    def _queue_round(self, script: Script, ticket: int) -> list[float]:
        """Returns how long each stretch between two events may take. That of the player is infinite."""
        allowed: list[float] = []
        self._stamp(0)
        self._queue([*self._reveal(script), (self._stopper.stamp_start, 0)], allowed)
        gate, done = self.arena.address + GATE, self.arena.address + DONE
        self._stopper.queue_turn(gate, done, ticket, bare=script.handshake.bare)
        allowed.append(math.inf)
        self._stamp(len(allowed))
        freeze = self._copies(script.reads, inward=False)
        self._queue([(self._stopper.stamp_resumed, 0), *freeze, (self._stopper.fetch_stamps, 0)], allowed)
        return allowed

    def _wait_until_queued(self, link: Link, script: Script) -> tuple[Replies, bool]:
        """Returns the replies that are still to come, and whether the call is blocked."""
        closes = bool(script.handshake.closes_after_us)
        replies = Replies(link, queued=1 + closes)
        if script.waking and not script.handshake.wakes_host:
            blocked = StillHost(link).is_blocked(replies, script.grace)
        else:
            blocked = not replies.take(script.grace)
        if closes:
            link.order(Go())
            replies.take(_CLOSING_SECONDS)
        return replies, blocked

    def run(self, link: Link, script: Script) -> tuple[Reading, Reply]:
        ticket, wake_us = self._ticket + 1, script.wakes_after_us
        holds_host = script.holds_host or self.rules.holds_host
        early, wakes, closes = script.handshake.early, script.handshake.wakes_host, script.handshake.closes_after_us
        link.order(script.order(Gate(ticket=ticket, early=early, holds_host=holds_host, closes=bool(closes))))
        self._hold()
        self.is_in_a_round = True
        try:
            allowed = self._queue_round(script, ticket)
            if wake_us is not None and wakes:
                self._watch.queue(self.arena.address, script.reads, ticket, self._stopper.ticket_at)
            ready_at = now_us()
            replies, blocked = self._wait_until_queued(link, script)
            launching_us = now_us() - ready_at
            over = partial(_has_happened, self._events[len(allowed)])
            if wake_us is None:
                self._release()
                awake = Awake()
            else:
                marks = Marks(partial(self._stopper.has_started, ticket), partial(self._watch.is_done, ticket), over)
                own_us = 0.0 if wakes else sum(filter(math.isfinite, allowed))
                awake = StillHost(link).play(replies, self._release, marks, wakes=wakes, wake_us=own_us + wake_us)
            reply = replies.idle()
            replies.wait_until(over)
        except BaseException:
            self._release()
            cu.cuStreamWriteValue32(self._side, self.arena.address + DONE, ticket, 0)  # or we would wait for ever
            raise
        self.is_in_a_round = False
        taken = [self._between(number, number + 1) for number in range(len(allowed))]
        stretches = list(zip(taken, allowed, strict=True))
        link.budget.spent -= sum(map(min, stretches[: allowed.index(math.inf)])) / 1e6  # the referee's own time
        stamps = self._stopper.stamps()
        if script.empty and not (link.loaded or script.handshake.bare):
            self._least_handover_us = min(self._least_handover_us, stamps.handover_us)
        written_late = awake.stopped_us > awake.done_us and self._watch.outputs_changed()
        worked_until_us = awake.stopped_us if written_late else awake.done_us
        intrusion = max(0.0, *(spent - limit for spent, limit in stretches))
        reading = Reading(
            raw_us=stamps.raw_us(self._least_handover_us),
            intrusion_us=math.inf if awake.escaped else intrusion,
            blocked=blocked,
            launching_us=launching_us,
            done_us=awake.done_us,
            host_us=script.waking.charge_us(worked_until_us) if script.waking else 0.0,
        )
        return reading, reply


def _stated_bytes_per_second() -> float:
    attribute = cu.CUdevice_attribute
    kilohertz = ok(cu.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 0))
    bits = ok(cu.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 0))
    return float(2e3 * kilohertz * bits / 8)


def _has_happened(event: Any) -> bool:
    if (status := cu.cuEventQuery(event))[0] == cu.CUresult.CUDA_ERROR_NOT_READY:
        return False
    ok(status)
    return True
