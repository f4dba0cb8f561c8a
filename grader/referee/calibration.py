"""Measures the empty round, in a player that has loaded no submission, and turns raw samples into times."""

import dataclasses
import math
import statistics
from dataclasses import dataclass

from grader.referee.link import Link
from grader.referee.rig import Rig, Script
from grader.referee.sampling import Samples, undisturbed_us
from grader.referee.stop import Stop
from grader.result import CaseResult, Clock, Verdict
from grader.statistics import Interval, median_interval, middle_of

FIRST_BATCHES, LAST_BATCHES = 10, 2
"""A GPU's timings wander over tenths of a second, so the calibration that is subtracted must span several."""
GPU_BATCH, CPU_ROUNDS, WARM_UP = 50, 30, 10
SWITCHES_US = (15.0, 1500.0)
"""Two context switches lie well within this range. Under it there are none; over it lies someone's time slice."""
BETWEEN_PROCESSES_US = 0.35
"""How far one kernel's median moves from one pair of GPU contexts to the next, which no single grading can see."""
BETWEEN_CALIBRATIONS_US = 0.6
"""The two calibrations are in different GPU contexts, whose switches differ by up to this much with nothing amiss."""
PART_OF_L2, PART_OF_L2_US = (0.35, 0.8), 0.7
"""Data of such a share of L2 evicts a varying part of what the switch back needs, and moves the median this far."""
BETWEEN_GRADINGS_SHARE = 0.002
"""A longer kernel's median moves further, by about this share, as the card's clock speed does."""
BANDWIDTH_SLACK = 1.1
IMPOSSIBLE_BY_US = 3.0
"""A median this far under the floor is no noise."""


@dataclass(frozen=True)
class Calibration:
    empty_round: Interval
    empty_kernel_us: float


def calibrate(rig: Rig, link: Link, batches: int) -> Calibration:
    script, kernels = Script(order="empty", early=True), []
    readings = [rig.run(link, script)[0] for _ in range(WARM_UP)]
    for rounds in [GPU_BATCH] * batches if rig.has_gate else [CPU_ROUNDS]:
        readings += [rig.run(link, script)[0] for _ in range(rounds)]
        kernels.append(rig.time_empty_kernel())
    quickest = min(reading.raw_us for reading in readings)
    times = [undisturbed_us(reading, quickest) for reading in readings[WARM_UP:]]
    interval = median_interval(times)
    if rig.has_gate and interval.median < SWITCHES_US[0]:
        raise Stop(
            Verdict.GRADER_ERROR,
            "This GPU runs two processes at once, as under MPS, so the outside clock cannot time on it. "
            "Run `grade doctor`, or use --clock pygpubench.",
        )
    slow = sum(time > min(1.5 * quickest, SWITCHES_US[1]) for time in times) if rig.has_gate else times.count(math.inf)
    if slow > len(times) / 10:
        raise Stop(
            Verdict.GRADER_ERROR,
            f"Another program is using the device: {slow} of {len(times)} empty rounds were slow or disturbed.",
        )
    return Calibration(interval, statistics.median(kernels))


def make_clock(rig: Rig, first: Calibration, last: Calibration) -> Clock:
    """Subtracts the first, which is from the submission's own context, unless the last shows that it was slowed."""
    before, after, usual = first.empty_round, last.empty_round, BETWEEN_CALIBRATIONS_US * rig.has_gate
    used = before if before.median <= after.median + usual else after
    drift = difference if (difference := abs(before.median - after.median)) > usual else 0.0
    errors = ((used.high - used.low) / 2, drift, BETWEEN_PROCESSES_US * rig.has_gate)
    return Clock(
        name=rig.name,
        cache=rig.cache,
        empty_round_us=round(used.median, 3),
        before_us=round(before.median, 3),
        after_us=round(after.median, 3),
        empty_kernel_us=round(first.empty_kernel_us, 3),
        error_us=round(math.hypot(*errors), 3),
    )


@dataclass(frozen=True)
class Timed:
    """A case that has been sampled, waiting for the second calibration."""

    samples: Samples
    cold_bytes: int
    share_of_l2: float = 0.0
    """The bytes that a call moves, over the size of L2."""


def unseen_spread_us(timed: Timed, median_us: float) -> float:
    """How far this case's median moves from one GPU grading to the next, beyond what every case's does."""
    part_of_l2 = PART_OF_L2[0] <= timed.share_of_l2 <= PART_OF_L2[1]
    return math.hypot(PART_OF_L2_US * part_of_l2, BETWEEN_GRADINGS_SHARE * median_us)


def with_times(case: CaseResult, timed: Timed, clock: Clock, peak_bytes_per_second: float | None) -> CaseResult:
    """The verdict becomes `rule_violation` if the time is physically impossible."""
    empty_kernel, error, on_gpu = clock.empty_kernel_us or 0.0, clock.error_us or 0.0, bool(peak_bytes_per_second)
    times = [raw - (clock.empty_round_us or 0.0) + empty_kernel for raw in timed.samples.raw_us]
    floor = max(error, 1.0)
    if peak_bytes_per_second:
        floor = max(empty_kernel, 1e6 * timed.cold_bytes / (BANDWIDTH_SLACK * peak_bytes_per_second))
    median = statistics.median(times)
    if on_gpu and median < floor - IMPOSSIBLE_BY_US - error:
        message = (
            f"The calls read {median:.1f} µs, where nothing can take under {floor:.1f} µs: "
            "part of their work ran where the clock cannot see it, as on a copy engine."
        )
        return dataclasses.replace(case, verdict=Verdict.RULE_VIOLATION, message=message)
    if on_gpu:
        error = math.hypot(error, unseen_spread_us(timed, median))
    case = summarise(case, times, floor, error, drifts=on_gpu and not timed.samples.early)
    notes = list(case.notes)
    if timed.samples.restarted:
        notes.append(
            "A call was not done when the GPU first idled, so the case was timed again with the late hand-shake."
        )
    handshake = ("early" if timed.samples.early else "late") if on_gpu else None
    return dataclasses.replace(case, handshake=handshake, notes=tuple(notes))


def summarise(case: CaseResult, times: list[float], floor: float, error: float, *, drifts: bool = False) -> CaseResult:
    """`drifts`: the rounds follow the host's load or the card's heat, so more of them do not pin the median down."""
    interval, finite = median_interval(times), [time for time in times if time < math.inf]
    median, mean, notes = interval.median, statistics.fmean(finite), list(case.notes)
    low, high = median - math.hypot(median - interval.low, error), median + math.hypot(interval.high - median, error)
    if median < floor:
        notes.append("The median was under the floor, and is reported as the floor.")
    elif abs(mean - median) > max(0.1 * median, 4 * (high - low), 1.0):
        notes.append(f"The mean, {mean:.1f} µs, is far from the median: the calls vary widely.")
    if drifts:  # never a fixed margin, which a slow submission could claim so as to tie with a faster one
        usual = middle_of(finite)
        low, high = min(low, usual.low), max(high, usual.high)
    if len(finite) < len(times):
        notes.append(f"{len(times) - len(finite)} disturbed rounds count as infinitely slow.")
    return dataclasses.replace(
        case,
        time_us=round(max(median, floor), 3),
        low_us=round(max(low, floor - error, floor / 2), 3),  # the floor is a measurement too
        high_us=round(max(high, floor + error), 3),
        mean_us=round(max(mean, floor), 3),
        floor_us=round(floor, 3),
        samples_us=tuple(round(time, 3) if time < math.inf else None for time in times),
        notes=tuple(notes),
    )
