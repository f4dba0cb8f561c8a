"""Measures the empty round, in a player that has loaded no submission."""

import math
import statistics
from collections.abc import Callable

from grader.arena.cuda import SHORT_KERNEL_US
from grader.core.result import Verdict
from grader.core.statistics import Interval, median_interval, middle_of
from grader.referee.link import Link
from grader.referee.stop import Stop
from grader.referee.timing.arithmetic import Calibration
from grader.referee.timing.handshake import BARE, EARLY
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.timing.rules import TimingRules
from grader.referee.timing.waking import Waking


def calibrate(rig: Rig, link: Link, batches: int) -> Calibration:
    rules, script, empty_kernels, short_kernels = rig.rules, Script(empty=True, handshake=EARLY), [], []
    readings = [rig.run(link, script)[0] for _ in range(rules.calibration_warm_up)]
    for _ in range(batches):
        readings += [rig.run(link, script)[0] for _ in range(rules.batch_rounds)]
        empty_kernels.append(rig.time_empty_kernel())
        short_kernels.append(rig.time_short_kernel())
    quickest = min(reading.raw_us for reading in readings)
    times = [reading.undisturbed_us(quickest) for reading in readings[rules.calibration_warm_up :]]
    interval = median_interval(times)
    if interval.median < rules.least_empty_round_us:
        raise Stop(
            Verdict.GRADER_ERROR,
            "This GPU runs two processes at once, as under MPS, so the outside clock cannot time on it. "
            "Run `grade doctor`, or use --clock pygpubench.",
        )
    limit = min(rules.slow_empty_round * quickest, rules.most_empty_round_us)
    slow = sum(time == math.inf or time > limit for time in times)
    if slow > rules.most_slow_share * len(times):
        raise Stop(
            Verdict.GRADER_ERROR,
            f"Another program is using the device: {slow} of {len(times)} empty rounds were slow or disturbed.",
        )
    medians = [
        statistics.median(times[at : at + rules.batch_rounds]) for at in range(0, len(times), rules.batch_rounds)
    ]
    empty_kernel = statistics.median(empty_kernels)
    length = statistics.median(short_kernels) - empty_kernel
    bare = [rig.run(link, Script(empty=True, handshake=BARE))[0].raw_us for _ in range(rules.bare_rounds)]
    return Calibration(
        empty_round=Interval(interval.low - length, interval.median - length, interval.high - length),
        empty_kernel_us=empty_kernel,
        wander_us=math.hypot(_deviation(medians), _deviation(short_kernels)),
        short_kernel_us=length,
        bare_round_us=middle_of(bare).high if bare else 0.0,
        tick_us=rig.tick_us,
    )


def _deviation(times: list[float]) -> float:
    finite = list(filter(math.isfinite, times))
    return statistics.stdev(finite) if len(finite) > 1 else 0.0


def wait_until_quiet(rules: TimingRules, calibration: Calibration, empty_round: Callable[[], Reading]) -> None:
    """The driver wipes freed GPU memory in the background, and that slows every round for some tenths of a second.

    A live player can slow these rounds too, which only makes it wait.
    """
    quiet_us = calibration.empty_round.median + calibration.short_kernel_us + rules.quiet_within_us
    for _ in range(rules.most_quiet_batches):
        if statistics.median(empty_round().raw_us for _ in range(rules.quiet_batch_rounds)) <= quiet_us:
            return


def calibrate_waking(rig: Rig, link: Link) -> Waking | None:
    def done_us(*, holds_host: bool) -> list[float]:
        script = Script(empty=True, holds_host=holds_host, wake_us=0.0)
        return [rig.run(link, script)[0].done_us - SHORT_KERNEL_US for _ in range(rig.rules.waking_rounds)]

    return (
        Waking.of(rig.rules, done_us(holds_host=False), done_us(holds_host=True)) if rig.rules.waking_rounds else None
    )
