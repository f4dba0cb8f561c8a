"""How many rounds a case gets, and with which hand-shake. The referee alone decides, before it samples."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from grader.core.statistics import median_interval, samples_needed, spread
from grader.referee.stop import Disturbed, WrongAnswer
from grader.referee.timing.handshake import BARE, EARLY, LATE, Handshake
from grader.referee.timing.reading import Reading
from grader.referee.timing.rules import TimingRules

T = TypeVar("T")
_MOST_MARGIN_SECONDS = 0.005
"""A call that blocks has queued what it can within the time of a whole ungated one. A slow moment may add this."""


class Player(Protocol):
    def timed(self, handshake: Handshake, *, grace: float) -> Reading: ...

    def control(self) -> Reading: ...


@dataclass(frozen=True, kw_only=True)
class Terms:
    rules: TimingRules
    scored: bool
    empty_round_us: float
    bare_round_us: float = 0.0
    call_seconds: float
    """What a warm call took, from the order to the reply, with no gate."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    raw_us: tuple[float, ...]
    early: bool
    restarted: bool = False
    waited: bool = False
    """The call blocked, and its host was woken to go on with it."""
    launching_us: float = 0.0
    """About how long its host takes to queue a call, beyond a few launches."""


@dataclass(frozen=True)
class _WarmUp:
    times: list[float]
    """Of its last rounds."""
    seconds_each: float

    @property
    def median(self) -> float:
        return statistics.median(self.times)


class Sampler:
    def __init__(self, player: Player, terms: Terms, look_around: Callable[[], None]) -> None:
        """`look_around` is called between rounds now and then, and may end the grading."""
        self._player, self._terms, self._look_around = player, terms, look_around
        self._rules = rules = terms.rules
        self._seconds = rules.scored_seconds if terms.scored else rules.unscored_seconds
        self._blocked = 0
        self._launching_us: list[float] = []

    def sample(self) -> Samples:
        late = self._warm_up(LATE)
        samples = self._sample_after(late)
        # A call that blocks never says when it has queued its work. An ungated one outlasts its kernels by that time.
        outlasting_us = max(1e6 * self._terms.call_seconds - late.median, 0.0)
        launching_us = statistics.median(self._launching_us) if self._returns_behind_gate else outlasting_us
        return replace(samples, launching_us=launching_us)

    def _sample_after(self, late: _WarmUp) -> Samples:
        handshake, warm = self._choose(late)
        count = self._count(warm)
        if handshake.wakes_host:
            return self._take_late(count)
        if raw := self._forgiving(lambda: self._take_without_host(count, handshake, late)):
            return Samples(raw_us=raw, early=handshake.early)
        # Doubling the rounds makes being forgiven unprofitable for a kernel that is sometimes wrong.
        return self._take_late(2 * count, restarted=True)

    def _choose(self, late: _WarmUp) -> tuple[Handshake, _WarmUp]:
        """A call that blocks may have queued all its work by then. Only trying it without its host can tell."""
        rules, late_us = self._rules, late.median - self._terms.empty_round_us
        if self._returns_behind_gate:
            return EARLY if rules.on_gpu and late_us < rules.early_under_us else LATE, late
        if late_us >= rules.closing_under_us:
            return LATE, late
        is_short = late_us < rules.early_under_us + rules.host_wait_us
        handshake = EARLY if is_short else Handshake(closes_after_us=late_us)
        tried = self._forgiving(lambda: self._warm_up(handshake))
        return (handshake, tried) if tried and tried.median < late.median else (LATE, late)

    def _count(self, warm: _WarmUp) -> int:
        rules, middle = self._rules, warm.median - self._terms.empty_round_us
        half_width = max(rules.half_width_us, rules.half_width_share * middle)
        needed = samples_needed(spread(warm.times), half_width) if math.isfinite(middle) else 0
        usual = min(rules.usual_rounds, rules.usual_seconds / warm.seconds_each)
        wanted, affordable = max(needed, usual), self._seconds / warm.seconds_each
        return int(max(rules.least_rounds, min(wanted, affordable, rules.most_rounds)))

    @staticmethod
    def _forgiving(rounds: Callable[[], T]) -> T | None:
        """The referee chose to keep the host still, so a wrong answer only sends the case late, where one is final."""
        try:
            return rounds()
        except WrongAnswer as error:
            if not error.can_go_on:
                raise
            return None

    def _take_late(self, count: int, *, restarted: bool = False) -> Samples:
        raw = self._take(count, LATE)
        return Samples(raw_us=raw, early=False, restarted=restarted, waited=not self._returns_behind_gate)

    def _take_without_host(self, count: int, handshake: Handshake, late: _WarmUp) -> tuple[float, ...] | None:
        """None if early rounds are half a switch slower than late: the call was at work when the GPU first idled."""
        raw, empty = self._take(count, handshake), self._terms.empty_round_us
        if not handshake.early:
            return raw
        half_a_switch = empty / 4
        if statistics.median(raw) < empty - half_a_switch:  # the GPU never went to the player
            raw = tuple(empty + max(each - self._terms.bare_round_us, 0.0) for each in self._take(count, BARE))
        return raw if statistics.median(raw) < late.median + half_a_switch else None

    @property
    def _returns_behind_gate(self) -> bool:
        """One blocked call proves nothing: it may have loaded a kernel, or lost its processor."""
        return self._blocked < 2

    def _round(self, handshake: Handshake) -> float:
        usual = self._terms.call_seconds
        if self._returns_behind_gate:
            grace = 3 * usual + (0.05 if handshake.wakes_host else 1.0)
        else:
            queuing = usual + min(usual, _MOST_MARGIN_SECONDS)
            grace = min(queuing + 0.001, 0.1) if handshake.wakes_host else 2 * usual + 0.002
        reading = self._player.timed(handshake, grace=grace)
        self._blocked += reading.blocked
        self._launching_us.append(reading.launching_us)
        return reading.undisturbed_us(self._terms.empty_round_us)

    def _warm_up(self, handshake: Handshake) -> _WarmUp:
        """Until two batches agree, or time is up."""
        batch = self._rules.warm_up_batch
        times: list[float] = []
        costs: list[float] = []
        while True:
            for _ in range(batch):
                start = time.monotonic()
                times.append(self._round(handshake))
                costs.append(time.monotonic() - start)
            recent = times[-2 * batch :]
            if sum(costs) > self._seconds or (len(times) > batch and self._is_steady(recent)):
                return _WarmUp(recent, statistics.median(costs[-batch:]))

    def _is_steady(self, times: list[float]) -> bool:
        batch = self._rules.warm_up_batch
        before, after = statistics.median(times[:batch]), statistics.median(times[batch:])
        least, share = self._rules.half_width_us, self._rules.half_width_share
        return abs(before - after) <= 10 * max(least, share / 2 * (after - self._terms.empty_round_us))

    def _take(self, count: int, handshake: Handshake) -> tuple[float, ...]:
        times, every, most_disturbed = [], self._rules.control_every, self._rules.most_disturbed_share * count
        for number in range(count):
            times.append(self._round(handshake))
            if every and number % every == every // 2:
                self._control()
            if times.count(math.inf) > most_disturbed:
                break
        if times.count(math.inf) > most_disturbed or median_interval(times).high == math.inf:
            raise Disturbed(f"{times.count(math.inf)} of {len(times)} rounds were disturbed")
        return tuple(times)

    def _control(self) -> None:
        """An empty round, and six more if it was slow. A live player can slow them, so no time is derived from them."""
        self._look_around()
        empty = self._terms.empty_round_us
        slow = (self._player.control().undisturbed_us(empty) > self._rules.slow_empty_round * empty for _ in range(7))
        if next(slow) and sum(slow) >= 3:
            raise Disturbed("the GPU was busy in rounds where nothing should run")
