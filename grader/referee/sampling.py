"""How many rounds a case gets, and with which hand-shake. The referee alone decides, before it samples."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from grader.referee.rig import Reading
from grader.referee.stop import Disturbed, WrongAnswer
from grader.statistics import median_interval, samples_needed, spread

MIN_ROUNDS, MAX_ROUNDS = 15, 1000
USUAL_CPU_ROUNDS, USUAL_GPU_ROUNDS = 100, 400
"""Neighbouring rounds on a GPU wander together, so their scatter alone would ask for too few."""
SCORED_SECONDS, UNSCORED_SECONDS = 1.0, 0.06
"""What sampling one case may cost in wall time, if that buys more than `MIN_ROUNDS`."""
WARM_UP_BATCH = 4
EARLY_UNDER_US = 1000.0
"""Half of the GPU's time slice: a longer call would lose the GPU to the referee before it was done."""
CONTROL_EVERY = 20
MOST_DISTURBED = 0.2


class Player(Protocol):
    def timed(self, *, early: bool, grace: float) -> Reading: ...

    def control(self) -> Reading: ...


@dataclass(frozen=True, kw_only=True)
class Terms:
    has_gate: bool
    empty_round_us: float
    resolution: tuple[float, float]
    seconds: float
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
        self._blocked = 0

    def sample(self) -> Samples:
        warm, seconds_each = self._warm_up()
        terms, middle = self._terms, statistics.median(warm) - self._terms.empty_round_us
        half_width = max(terms.resolution[0], terms.resolution[1] * middle)
        needed = samples_needed(spread(warm), half_width) if math.isfinite(middle) else 0
        usual = USUAL_GPU_ROUNDS if terms.has_gate else USUAL_CPU_ROUNDS
        count = int(max(MIN_ROUNDS, min(max(needed, usual), terms.seconds / seconds_each, MAX_ROUNDS)))
        if not (terms.has_gate and self._returns_behind_gate and middle < EARLY_UNDER_US):
            return Samples(raw_us=self._take(count, early=False), early=False)
        try:
            return Samples(raw_us=self._take(count, early=True), early=True)
        except WrongAnswer as error:
            if not error.can_go_on:
                raise
        # Going early was the referee's guess. Twice the rounds keep the pardon from being worth a gamble.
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
        return undisturbed_us(reading, self._terms.empty_round_us)

    def _warm_up(self) -> tuple[list[float], float]:
        """Late rounds, until two batches agree or time is up. Returns the last ones, and the cost of a round."""
        times: list[float] = []
        costs: list[float] = []
        while True:
            for _ in range(WARM_UP_BATCH):
                start = time.monotonic()
                times.append(self._round(early=False))
                costs.append(time.monotonic() - start)
            recent = times[-2 * WARM_UP_BATCH :]
            if sum(costs) > self._terms.seconds or (len(times) > WARM_UP_BATCH and self._is_steady(recent)):
                return recent, statistics.median(costs[-WARM_UP_BATCH:])

    def _is_steady(self, times: list[float]) -> bool:
        before, after = statistics.median(times[:WARM_UP_BATCH]), statistics.median(times[WARM_UP_BATCH:])
        least, share = self._terms.resolution
        return abs(before - after) <= 10 * max(least, share / 2 * (after - self._terms.empty_round_us))

    def _take(self, count: int, *, early: bool) -> tuple[float, ...]:
        times = []
        for number in range(count):
            times.append(self._round(early=early))
            if self._terms.has_gate and number % CONTROL_EVERY == CONTROL_EVERY // 2:
                self._control()
            if times.count(math.inf) > MOST_DISTURBED * count:
                break
        if times.count(math.inf) > MOST_DISTURBED * count or median_interval(times).high == math.inf:
            raise Disturbed(f"{times.count(math.inf)} of {len(times)} rounds were disturbed")
        return tuple(times)

    def _control(self) -> None:
        """A live player can slow these rounds, so they may void a grading but never improve its times."""
        self._look_around()
        empty = self._terms.empty_round_us
        slow = (undisturbed_us(self._player.control(), empty) > 1.5 * empty for _ in range(7))
        if next(slow) and sum(slow) >= 3:
            raise Disturbed("the GPU was busy in rounds where nothing should run")


def undisturbed_us(reading: Reading, empty_round_us: float) -> float:
    """Taking the GPU from the referee costs a whole empty round, so half of one tells intruders from noise."""
    return math.inf if reading.intrusion_us > empty_round_us / 2 else reading.raw_us
