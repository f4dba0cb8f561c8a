"""The rules of timing, against a scripted player. They are the same code that runs on a GPU."""

import dataclasses
import itertools
import math
import random

import pytest

from grader.core.options import Options
from grader.core.result import CaseResult, Clock, Verdict
from grader.core.statistics import Interval
from grader.referee.stop import Disturbed, Stop, WrongAnswer
from grader.referee.timing import arithmetic, calibration
from grader.referee.timing.arithmetic import Calibration, Timed
from grader.referee.timing.reading import Reading
from grader.referee.timing.rig import Rig, Script
from grader.referee.timing.rules import CPU_RULES, GPU_RULES
from grader.referee.timing.sampling import Sampler, Samples, Terms

EMPTY = 280.0


class Scripted:
    def __init__(self, reading=lambda number, early: Reading(raw_us=EMPTY + 10), control_us=EMPTY):
        self.reading, self.control_us, self.rounds = reading, control_us, []

    def timed(self, handshake, *, grace):
        self.rounds.append(handshake.early)
        return self.reading(len(self.rounds), handshake.early)

    def control(self):
        return Reading(raw_us=self.control_us)


def sample(player, seconds=100.0):
    rules = dataclasses.replace(GPU_RULES, scored_seconds=seconds)
    terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, call_seconds=1e-4)
    return Sampler(player, terms, lambda: None).sample()


def test_a_short_call_warms_up_late_and_is_timed_early():
    player = Scripted()
    assert sample(player) == Samples(raw_us=(EMPTY + 10,) * 160, early=True)
    assert player.rounds == [False] * 8 + [True] * 160


@pytest.mark.parametrize(
    ("round_seconds", "scatter", "count"), [(0.001, 0, 15), (0.02, 0, 9), (0.02, 500, 50), (0.5, 500, 9)]
)
def test_with_less_precision_a_costly_call_gets_few_rounds_unless_it_varies(monkeypatch, round_seconds, scatter, count):
    player = Scripted(lambda number, _: Reading(raw_us=EMPTY + 5000 + scatter * (number % 2)))
    monkeypatch.setattr("grader.referee.timing.sampling.time.monotonic", lambda: len(player.rounds) * round_seconds)
    rules = GPU_RULES.under(Options(precision=0.01).method)
    terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, call_seconds=1e-4)
    assert len(Sampler(player, terms, lambda: None).sample().raw_us) == pytest.approx(count, abs=count // 15)


def test_the_fewest_rounds_bear_a_disturbed_one():
    player = Scripted(lambda number, _: Reading(raw_us=EMPTY + 5000, intrusion_us=EMPTY * (number == 7)))
    rules = dataclasses.replace(GPU_RULES.under(Options(precision=0.01).method), usual_seconds=0)
    terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, call_seconds=1e-4)
    assert sorted(Sampler(player, terms, lambda: None).sample().raw_us) == [EMPTY + 5000] * 8 + [math.inf]


@pytest.mark.parametrize(
    ("reading", "early"),
    [
        (lambda number, _: Reading(raw_us=EMPTY + 1500), False),
        (lambda number, _: Reading(raw_us=EMPTY + 10, blocked=True), False),
        (lambda number, _: Reading(raw_us=EMPTY + 10, blocked=number == 1), True),
        (lambda number, _: Reading(raw_us=EMPTY + (5000 if number == 6 else 10)), True),
    ],
)
def test_long_calls_and_blocked_ones_no_quicker_early_go_late_but_one_hiccup_does_not_count(reading, early):
    assert sample(Scripted(reading)).early is early


def test_one_wrong_early_round_restarts_late_with_twice_the_rounds():
    def reading(number, early):
        if number == 20:
            raise WrongAnswer("unfinished", can_go_on=True)
        return Reading(raw_us=EMPTY + (10 if early else 14))

    assert sample(Scripted(reading)) == Samples(raw_us=(EMPTY + 14,) * 320, early=False, restarted=True)


def test_early_rounds_that_are_a_switch_slower_than_the_warm_up_restart_late():
    player = Scripted(lambda _, early: Reading(raw_us=EMPTY + (160 if early else 14)))
    assert sample(player) == Samples(raw_us=(EMPTY + 14,) * 320, early=False, restarted=True)


@pytest.mark.parametrize(("fit", "last"), [(True, 150), (False, 20)])
def test_a_wrong_round_is_final_if_late_or_if_it_broke_the_device(fit, last):
    def reading(number, early):
        if number in (20, 150):
            raise WrongAnswer(f"round {number}", can_go_on=number == 20 and fit)
        return Reading(raw_us=EMPTY + 10)

    with pytest.raises(WrongAnswer, match=f"round {last}"):
        sample(Scripted(reading))


def test_noise_buys_more_rounds_and_no_time_still_buys_the_minimum():
    rng = random.Random(1)
    noisy = Scripted(lambda *_: Reading(raw_us=rng.gauss(EMPTY + 10, 5)))
    assert len(sample(noisy).raw_us) == 1000
    assert len(sample(noisy, seconds=0).raw_us) == 15


def test_warm_up_lasts_until_the_time_settles():
    samples = sample(Scripted(lambda number, _: Reading(raw_us=EMPTY + max(100, 400 - 10 * number))))
    assert set(samples.raw_us) == {EMPTY + 100}


def test_disturbed_rounds_are_infinitely_slow_and_many_end_the_grading():
    def every(step):
        return Scripted(lambda number, _: Reading(raw_us=EMPTY + 10, intrusion_us=EMPTY if number % step == 0 else 50))

    assert sample(every(10)).raw_us.count(math.inf) == 16
    with pytest.raises(Disturbed, match="disturbed"):
        sample(every(3))


def test_slow_control_rounds_void_the_grading():
    with pytest.raises(Disturbed, match="busy"):
        sample(Scripted(control_us=EMPTY + 2100))


class Steady(Rig):
    rules, cache = GPU_RULES, "cold"

    def __init__(self, *times):
        self._times = itertools.cycle(times)

    def run(self, link, script):
        return Reading(raw_us=next(self._times)), None


@pytest.mark.parametrize(("times", "words"), [((4.0,), "MPS"), ((280, 280, 2400), "Another"), ((2400,), "Another")])
def test_a_shared_card_fails_calibration(times, words):
    with pytest.raises(Stop, match=words) as caught:
        calibration.calibrate(Steady(*times), None, 2)
    assert caught.value.verdict is Verdict.GRADER_ERROR


def test_the_empty_kernel_is_timed_all_through_the_calibration():
    rig = Steady(280)
    rig.time_empty_kernel = iter([9.0, 2.0, 3.0, 3.5, 1.0]).__next__
    assert calibration.calibrate(rig, None, 5).empty_kernel_us == 3


def test_the_short_kernels_length_is_no_part_of_the_empty_round():
    rig = Steady(286)
    rig.time_empty_kernel, rig.time_short_kernel = lambda: 3.0, lambda: 9.0
    assert calibration.calibrate(rig, None, 2) == Calibration(Interval(280, 280, 280), 3.0, 0.0, 6.0, 286)


def test_the_clocks_error_follows_how_far_its_own_batches_wander():
    def error_us(*batches):
        first = calibration.calibrate(Steady(*[280] * 10, *(us for us in batches for _ in range(50))), None, 3)
        return arithmetic.make_clock(GPU_RULES, "cold", first, None).error_us

    assert error_us(280, 280, 280) == 0
    assert error_us(279.8, 280, 280.2) == 0.4


def test_the_waking_is_measured_on_a_gpu_alone_and_not_with_launches_on_the_clock():
    rig = Steady(280)
    rig.run = lambda _, script: (Reading(raw_us=280, done_us=216 if script.holds_host else 156), None)
    assert (Script().wakes_after_us, Script(empty=True, wake_us=0).wakes_after_us) == (None, 0)
    assert Script(waking=calibration.calibrate_waking(rig, None)).wakes_after_us == 120
    for rig.rules in (CPU_RULES, GPU_RULES.under(Options(launch_overhead=True))):
        assert calibration.calibrate_waking(rig, None) is None


def calibrated(before, after, *, gpu=True):
    clock = arithmetic.make_clock(
        GPU_RULES if gpu else CPU_RULES, "cold", *(Calibration(Interval(us, us, us), 3.0) for us in (before, after))
    )
    return clock.empty_round_us, clock.error_us


@pytest.mark.parametrize("after", [279.5, 280, 280.5])
def test_calibrations_that_agree_leave_the_one_from_the_submissions_own_context(after):
    assert calibrated(280, after) == (280, abs(after - 280))


@pytest.mark.parametrize(("before", "after"), [(280, 282), (282, 280)])
def test_of_calibrations_that_disagree_the_lower_is_subtracted_and_the_interval_widens(before, after):
    assert calibrated(before, after) == (280, 2)


def test_a_slowed_first_calibration_buys_under_a_microsecond():
    assert all(calibrated(280 + tenths / 10, 280)[0] < 281 for tenths in range(100))


def test_on_a_cpu_the_lower_calibration_is_always_subtracted():
    assert calibrated(280.5, 280, gpu=False) == (280, 0.5)


def timed(*above_empty, cold_bytes=0, early=True, rules=GPU_RULES):
    clock = Clock(name="outside", empty_round_us=EMPTY, empty_kernel_us=3.0, error_us=0.3)
    samples = Samples(raw_us=tuple(EMPTY + each for each in above_empty), early=early)
    sampled = Timed(samples=samples, reading_us=cold_bytes / 1e6)
    return arithmetic.with_times(rules, CaseResult(name="c", verdict=Verdict.ACCEPTED), sampled, clock)


def test_a_time_is_the_round_less_the_empty_round_plus_the_empty_kernel():
    case = timed(*[10] * 20, math.inf)
    assert (case.low_us, case.time_us, case.high_us, case.mean_us) == (12.7, 13, 13.3, 13)
    assert case.samples_us == (13,) * 20 + (None,)


def test_a_time_under_the_floor_is_raised_or_refused():
    assert timed(*[-0.5] * 15).time_us == 3
    assert timed(*[96] * 15, cold_bytes=110_000_000).time_us == 100
    for impossible in (timed(*[-20] * 15), timed(*[50] * 15, cold_bytes=110_000_000)):
        assert (impossible.verdict, impossible.time_us) == (Verdict.RULE_VIOLATION, None)


def test_a_time_at_the_floor_has_the_clocks_error_on_both_sides():
    case = timed(*[-0.5] * 15)
    assert (case.low_us, case.time_us, case.high_us) == (2.7, 3, 3.3)


@pytest.mark.parametrize("repeats", [10, 300])
def test_an_early_cases_interval_holds_its_quartiles_however_many_rounds_it_has(repeats):
    case = timed(*[9.6, 10, 10.4] * repeats)
    assert (case.low_us, case.time_us, case.high_us) == (12.5, 13, 13.5)


def test_a_late_cases_interval_holds_the_middle_nine_tenths_of_its_samples():
    rounds = [*range(98, 198), *[math.inf] * 5]
    late, early, on_a_cpu = timed(*rounds, early=False), timed(*rounds), timed(*rounds, early=False, rules=CPU_RULES)
    assert (late.low_us, late.time_us, late.high_us) == (106, 153, 195)
    assert (early.low_us, early.high_us) == pytest.approx((126, 175), abs=0.01)
    assert 140 < on_a_cpu.low_us < on_a_cpu.time_us == 153 < on_a_cpu.high_us < 166


def test_going_late_and_erratic_buys_no_low_end_under_the_times_really_reached():
    steady = timed(*[1000] * 100)
    assert timed(*[1000] * 60, *[5000] * 40, early=False).low_us == steady.low_us


def test_a_mean_far_from_the_median_is_flagged():
    assert timed(*[10] * 100).notes == ()
    assert "far from the median" in timed(*[10] * 90, *[1000] * 10).notes[0]


@pytest.mark.parametrize(
    ("rules", "slow_rounds", "played"),
    [(GPU_RULES, 0, 7), (GPU_RULES, 3, 7), (GPU_RULES, 40, 49), (GPU_RULES, 1000, 420), (CPU_RULES, 40, 0)],
    ids=["quiet", "a few strays", "memory is being wiped", "a player that slows them all", "a CPU"],
)
def test_sampling_waits_until_empty_rounds_are_as_quick_as_in_the_calibration(rules, slow_rounds, played):
    numbers, known = itertools.count(), Calibration(Interval(EMPTY, EMPTY, EMPTY), 3.0, short_kernel_us=6.0)
    calibration.wait_until_quiet(
        rules, known, lambda: Reading(raw_us=EMPTY + (8.5 if next(numbers) < slow_rounds else 6.5))
    )
    assert next(numbers) == played


def test_less_precision_takes_fewer_rounds_but_noise_still_buys_more():
    def rounds(deviation):
        rng, rules = random.Random(1), GPU_RULES.under(Options(precision=0.01))
        player = Scripted(lambda *_: Reading(raw_us=rng.gauss(EMPTY + 500, deviation)))
        terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, call_seconds=1e-4)
        return len(Sampler(player, terms, lambda: None).sample().raw_us)

    assert rounds(0.5) == 15 < rounds(50)
    assert GPU_RULES.under(Options(precision=0.01)).stop_contexts == 1 < GPU_RULES.stop_contexts


def test_with_launches_on_the_clock_every_round_is_late_and_none_is_impossibly_fast():
    rules = GPU_RULES.under(Options(launch_overhead=True))
    terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, call_seconds=1e-4)
    assert not Sampler(Scripted(), terms, lambda: None).sample().early
    assert timed(*[-20] * 15, early=False, rules=rules).time_us == 3
