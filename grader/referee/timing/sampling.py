"""How many rounds a case gets, and with which hand-shake. The referee alone decides, before it samples."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from grader.core.statistics import median_interval, samples_needed, spread
from grader.referee.stop import Disturbed, WrongAnswer
from grader.referee.timing.reading import Reading
from grader.referee.timing.rules import TimingRules


class Player(Protocol):
    def timed(self, *, early: bool, grace: float) -> Reading: ...

    def control(self) -> Reading: ...


@dataclass(frozen=True, kw_only=True)
class Terms:
    rules: TimingRules
    scored: bool
    empty_round_us: float
    call_seconds: float
    """What a warm call took, from the order to the reply, with no gate."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    raw_us: tuple[float, ...]
    early: bool
    restarted: bool = False


class Sampler:
    def __init__(self, player: Player, terms: Terms, look_around: Callable[[], None]) -> None:
        """`look_around` is called between rounds now and then, and may end the grading."""
        self._player, self._terms, self._look_around = player, terms, look_around
        self._rules = rules = terms.rules
        self._seconds = rules.scored_seconds if terms.scored else rules.unscored_seconds
        self._blocked = 0

    def sample(self) -> Samples:
        warm, seconds_each = self._warm_up()
        rules, middle = self._rules, statistics.median(warm) - self._terms.empty_round_us
        half_width = max(rules.half_width_us, rules.half_width_share * middle)
        needed = samples_needed(spread(warm), half_width) if math.isfinite(middle) else 0
        wanted, affordable = max(needed, rules.usual_rounds), self._seconds / seconds_each
        count = int(max(rules.least_rounds, min(wanted, affordable, rules.most_rounds)))
        if not (rules.on_gpu and self._returns_behind_gate and middle < rules.early_under_us):
            return Samples(raw_us=self._take(count, early=False), early=False)
        try:
            raw = self._take(count, early=True)
            # Half a switch slower than in the warm-up: the call was still at work when the GPU first idled.
            if statistics.median(raw) < statistics.median(warm) + self._terms.empty_round_us / 4:
                return Samples(raw_us=raw, early=True)
        except WrongAnswer as error:
            if not error.can_go_on:
                raise
        # The referee chose the early hand-shake, so a wrong early round is forgiven once. Doubling the rounds makes
        # that unprofitable for a kernel that is sometimes wrong.
        return Samples(raw_us=self._take(2 * count, early=False), early=False, restarted=True)

    @property
    def _returns_behind_gate(self) -> bool:
        """One blocked call proves nothing: it may have loaded a kernel, or lost its processor."""
        return self._blocked < 2

    def _round(self, *, early: bool) -> float:
        usual = self._terms.call_seconds
        if early:
            grace = 3 * usual + 1.0
        else:
            grace = 3 * usual + 0.05 if self._returns_behind_gate else min(2 * usual + 0.001, 0.1)
        reading = self._player.timed(early=early, grace=grace)
        self._blocked += reading.blocked
        return reading.undisturbed_us(self._terms.empty_round_us)

    def _warm_up(self) -> tuple[list[float], float]:
        """Late rounds, until two batches agree or time is up. Returns the last ones, and the cost of a round."""
        batch = self._rules.warm_up_batch
        times: list[float] = []
        costs: list[float] = []
        while True:
            for _ in range(batch):
                start = time.monotonic()
                times.append(self._round(early=False))
                costs.append(time.monotonic() - start)
            recent = times[-2 * batch :]
            if sum(costs) > self._seconds or (len(times) > batch and self._is_steady(recent)):
                return recent, statistics.median(costs[-batch:])

    def _is_steady(self, times: list[float]) -> bool:
        batch = self._rules.warm_up_batch
        before, after = statistics.median(times[:batch]), statistics.median(times[batch:])
        least, share = self._rules.half_width_us, self._rules.half_width_share
        return abs(before - after) <= 10 * max(least, share / 2 * (after - self._terms.empty_round_us))

    def _take(self, count: int, *, early: bool) -> tuple[float, ...]:
        times, every, most_disturbed = [], self._rules.control_every, self._rules.most_disturbed_share * count
        for number in range(count):
            times.append(self._round(early=early))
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
