"""Turns calibrations and raw samples into times with intervals. Pure: it needs neither torch nor a player."""

import dataclasses
import math
import statistics
from dataclasses import dataclass

from grader.core.result import CaseResult, Clock, Verdict
from grader.core.statistics import Interval, median_interval, middle_of
from grader.referee.timing.rules import CLOCK_VERSION, TimingRules
from grader.referee.timing.sampling import Samples


@dataclass(frozen=True)
class Calibration:
    empty_round: Interval
    empty_kernel_us: float


@dataclass(frozen=True, kw_only=True)
class Timed:
    """A case that has been sampled, waiting for the second calibration."""

    samples: Samples
    reading_us: float = 0.0
    """How long the card's peak bandwidth needs for the inputs that every right answer must read."""
    share_of_l2: float = 0.0
    """The bytes that a call moves, over the size of L2."""


def make_clock(rules: TimingRules, cache: str, first: Calibration, last: Calibration | None) -> Clock:
    """Subtracts the first, which is from the submission's own context, unless the last shows that it was slowed."""
    before, after, usual = first.empty_round, (last or first).empty_round, rules.between_calibrations_us
    used = before if before.median <= after.median + usual else after
    drift = difference if (difference := abs(before.median - after.median)) > usual else 0.0
    return Clock(
        name=rules.clock_name,
        cache=cache,
        empty_round_us=round(used.median, 3),
        before_us=round(before.median, 3),
        after_us=round(after.median, 3) if last else None,
        empty_kernel_us=round(first.empty_kernel_us, 3),
        error_us=round(math.hypot((used.high - used.low) / 2, drift, rules.between_processes_us), 3),
        error_share=rules.between_gradings_share,
        version=CLOCK_VERSION,
    )


def with_times(rules: TimingRules, case: CaseResult, timed: Timed, clock: Clock) -> CaseResult:
    """The verdict becomes `rule_violation` if the time is physically impossible."""
    empty_kernel, error, samples = clock.empty_kernel_us or 0.0, clock.error_us or 0.0, timed.samples
    times = [raw - (clock.empty_round_us or 0.0) + empty_kernel for raw in samples.raw_us]
    median = statistics.median(times)
    if not rules.on_gpu:
        return summarise(case, times, max(error, rules.least_cpu_time_us), error)
    floor = max(empty_kernel, timed.reading_us / rules.bandwidth_slack)
    if median < floor - rules.impossible_by_us - error:
        message = (
            f"The calls read {median:.1f} µs, where nothing can take under {floor:.1f} µs: "
            "part of their work ran where the clock cannot see it, as on a copy engine."
        )
        return dataclasses.replace(case, verdict=Verdict.RULE_VIOLATION, message=message)
    part_of_l2 = rules.part_of_l2[0] <= timed.share_of_l2 <= rules.part_of_l2[1]
    error = math.hypot(error, rules.part_of_l2_us * part_of_l2, rules.between_gradings_share * median)
    case = summarise(case, times, floor, error, drifts=not samples.early)
    restart = "A call was not done when the GPU first idled, so the case was timed again with the late hand-shake."
    notes = (*case.notes, restart) if samples.restarted else case.notes
    return dataclasses.replace(case, handshake="early" if samples.early else "late", notes=notes)


def summarise(case: CaseResult, times: list[float], floor: float, error: float, *, drifts: bool = False) -> CaseResult:
    """`drifts`: the rounds follow the host's load or the card's heat, so more of them do not pin the median down."""
    interval, finite = median_interval(times), [time for time in times if time < math.inf]
    median, mean, notes = interval.median, statistics.fmean(finite), list(case.notes)
    low, high = median - math.hypot(median - interval.low, error), median + math.hypot(interval.high - median, error)
    if median < floor:
        notes.append("The median was under the floor, and is reported as the floor.")
    elif abs(mean - median) > max(0.1 * median, 4 * (high - low), 1.0):
        notes.append(f"The mean, {mean:.1f} µs, is far from the median: the calls vary widely.")
    if drifts:  # by the times that were really reached: a slow submission could claim a fixed margin, and so a tie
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
