"""Turns calibrations and raw samples into times with intervals. Pure: it needs neither torch nor a player."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from grader.core.result import CaseResult, Clock, Verdict
from grader.core.statistics import Interval, median_interval, middle_of, quartiles, score
from grader.referee.timing.rules import TimingRules
from grader.referee.timing.sampling import Samples
from grader.version import CLOCK_VERSION

_RESTARTED = "A call was not done when the GPU first idled, so the case was timed again, waiting for its end."
WAITED = "The call waited for the host, as for an .item(), or a sync that more work follows. That wait is in its time."


@dataclass(frozen=True)
class Calibration:
    empty_round: Interval
    """With the length of its short kernel, above an empty one, taken out."""
    empty_kernel_us: float
    wander_us: float = 0.0
    """The standard deviation of the batches' medians, for the empty round and its kernel together."""
    short_kernel_us: float = 0.0
    """The length that was taken out."""
    bare_round_us: float = 0.0
    """Nearly all rounds in which nothing is launched take at most so long."""
    tick_us: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Timed:
    """A case that has been sampled, waiting for the second calibration."""

    samples: Samples
    reading_us: float = 0.0
    """How long the card's peak bandwidth needs for the inputs that every right answer must read."""


def make_clock(rules: TimingRules, cache: str, first: Calibration, last: Calibration | None) -> Clock:
    """Subtracts the first, which is from the submission's own context, unless the last shows that it was slowed."""
    last_or_first = last or first
    before, after = first.empty_round, last_or_first.empty_round
    slowed_by = (before.median - first.empty_kernel_us) - (after.median - last_or_first.empty_kernel_us)
    chosen = first if slowed_by <= rules.between_calibrations_us else last_or_first
    used = chosen.empty_round
    return Clock(
        name=rules.clock_name,
        cache=cache,
        empty_round_us=round(used.median, 3),
        before_us=round(before.median, 3),
        after_us=round(after.median, 3) if last else None,
        empty_kernel_us=round(chosen.empty_kernel_us, 3),
        error_us=round(math.hypot((used.high - used.low) / 2, slowed_by, 2 * first.wander_us, first.tick_us), 3),
        error_share=rules.tie_share,
        version=CLOCK_VERSION,
        tick_us=first.tick_us or None,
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
    error = math.hypot(error, _launch_doubt(rules, samples, median) * median)
    case = summarise(case, times, floor, error, spans="quartiles" if samples.early else "nearly all")
    notes = (*case.notes, *[_RESTARTED] * samples.restarted, *[WAITED] * samples.waited)
    return dataclasses.replace(case, handshake="early" if samples.early else "late", notes=notes)


def _launch_doubt(rules: TimingRules, samples: Samples, time_us: float) -> float:
    """How far another process might move the time of a call with many launches, as a share."""
    if samples.launching_us < rules.few_launches_us:
        return 0.0
    return min(rules.launch_doubt_share * samples.launching_us / max(time_us, 1.0), rules.most_launch_doubt)


def with_ties(rules: TimingRules, clock: Clock, cases: Sequence[CaseResult], sampled: Sequence[Timed | None]) -> Clock:
    """A score ties as far as its cases' launches leave it in doubt."""
    scored = [(case, timed) for case, timed in zip(cases, sampled, strict=True) if timed and case.weight > 0]
    doubts = [_launch_doubt(rules, timed.samples, case.time_us or 0.0) for case, timed in scored]
    doubt = score(doubts, [case.weight for case, _ in scored], "mean") or 0.0
    return dataclasses.replace(clock, error_share=round(max(clock.error_share, doubt), 4))


def summarise(
    case: CaseResult, times: list[float], floor: float, error: float, spans: Literal["quartiles", "nearly all", ""] = ""
) -> CaseResult:
    """On a GPU, more rounds do not pin the median down, so its interval also `spans` a part of the samples.

    What makes early rounds differ, such as L2's contents or the card's clock speed, differs between processes too.
    Late rounds follow the host's load or the card's heat.
    """
    interval, finite = median_interval(times), [time for time in times if time < math.inf]
    if spans == "quartiles":
        middle = quartiles(finite)
        interval = Interval(min(interval.low, middle.low), interval.median, max(interval.high, middle.high))
    median, mean, notes = interval.median, statistics.fmean(finite), list(case.notes)
    low, high = median - math.hypot(median - interval.low, error), median + math.hypot(interval.high - median, error)
    if median < floor:
        notes.append("The median was under the floor, and is reported as the floor.")
    elif abs(mean - median) > max(0.1 * median, 4 * (high - low), 1.0):
        notes.append(f"The mean, {mean:.1f} µs, is far from the median: the calls vary widely.")
    if spans == "nearly all":  # by the times really reached: a slow submission could claim a fixed margin, and so a tie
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
