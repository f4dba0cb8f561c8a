"""Measures the empty round, in a player that has loaded no submission."""

import math
import statistics

from grader.core.result import Verdict
from grader.core.statistics import median_interval
from grader.referee.link import Link
from grader.referee.stop import Stop
from grader.referee.timing.arithmetic import Calibration
from grader.referee.timing.rig import Rig, Script


def calibrate(rig: Rig, link: Link, batches: int) -> Calibration:
    rules, script, kernels = rig.rules, Script(empty=True, early=True), []
    readings = [rig.run(link, script)[0] for _ in range(rules.calibration_warm_up)]
    for _ in range(batches):
        readings += [rig.run(link, script)[0] for _ in range(rules.batch_rounds)]
        kernels.append(rig.time_empty_kernel())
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
    return Calibration(interval, statistics.median(kernels))
