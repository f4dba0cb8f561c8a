"""How calls that sync, that launch nothing, or that launch much are timed, against a scripted player."""

import dataclasses
import random
import statistics

import pytest

from grader.core.ranks import Measured
from grader.core.result import CaseResult, Clock, Verdict
from grader.core.statistics import Interval
from grader.referee.stop import WrongAnswer
from grader.referee.timing import arithmetic
from grader.referee.timing.arithmetic import WAITED, Calibration, Timed
from grader.referee.timing.handshake import BARE, EARLY, LATE
from grader.referee.timing.reading import Reading
from grader.referee.timing.rules import GPU_RULES
from grader.referee.timing.sampling import Sampler, Samples, Terms

EMPTY, BARE_ROUND, WRONG = 280.0, 12.0, None
CLOCK = Clock(name="outside", empty_round_us=EMPTY, empty_kernel_us=3.0, error_us=0.3, error_share=0.002)


class Player:
    """Each keyword gives a hand-shake's time above an empty round: a number, `WRONG`, or a function of its count."""

    def __init__(self, *, blocked=True, launching_us=0.0, **times):
        self._reading, self._times, self.rounds = (
            Reading(raw_us=0, blocked=blocked, launching_us=launching_us),
            times,
            [],
        )

    def timed(self, handshake, *, grace):
        self.rounds.append(name := {LATE: "late", EARLY: "early", BARE: "bare"}.get(handshake, "closing"))
        time = self._times[name]
        if (time := time(self.rounds.count(name)) if callable(time) else time) is WRONG:
            raise WrongAnswer(f"{name} round", can_go_on=True)
        return dataclasses.replace(self._reading, raw_us=EMPTY + time)

    def control(self):
        return Reading(raw_us=EMPTY)


def with_times(samples, clock=CLOCK):
    case = CaseResult(name="c", verdict=Verdict.ACCEPTED, weight=1)
    return arithmetic.with_times(GPU_RULES, case, Timed(samples=samples), clock)


def sample(player, call_seconds=1e-4):
    rules = dataclasses.replace(GPU_RULES, scored_seconds=100)
    terms = Terms(rules=rules, scored=True, empty_round_us=EMPTY, bare_round_us=BARE_ROUND, call_seconds=call_seconds)
    return Sampler(player, terms, lambda: None).sample()


@pytest.mark.parametrize(
    ("times", "time_us"),
    [
        ({"late": 60, "early": 3}, 6),
        ({"late": 1080, "early": 990}, 993),
        ({"late": 5090, "closing": 5000}, 5003),
    ],
    ids=["short", "just short enough", "long"],
)
def test_a_closing_sync_is_not_in_the_time(times, time_us):
    case = with_times(sample(Player(**times)))
    assert (case.time_us, case.notes) == (time_us, ())


@pytest.mark.parametrize(
    "times",
    [
        {"late": 80, "early": WRONG},
        {"late": 5080, "closing": WRONG},
        {"late": 80, "early": 81},
        {"late": 30_000},
    ],
    ids=["short", "long", "right but slower without its host", "too long to matter"],
)
def test_a_call_that_needs_its_host_is_timed_late_with_the_usual_rounds_and_is_told(times):
    case = with_times(sample(Player(**times)))
    assert (case.time_us, len(case.samples_us), case.notes) == (times["late"] + 3, 160, (WAITED,))


def test_work_that_is_put_off_until_after_the_sync_once_sends_the_whole_case_late():
    case = with_times(sample(Player(late=80, early=lambda number: WRONG if number == 150 else 3)))
    assert (case.time_us, len(case.samples_us), WAITED in case.notes) == (83, 320, True)


@pytest.mark.parametrize("first_wrong", [1, 100])
def test_only_one_wrong_answer_is_ever_forgiven(first_wrong):
    player = Player(late=lambda n: WRONG if n == 100 else 80, early=lambda n: WRONG if n == first_wrong else 3)
    with pytest.raises(WrongAnswer, match="late round"):
        sample(player)


@pytest.mark.parametrize("blocked", [False, True])
def test_a_call_that_launches_nothing_reads_as_the_floor(blocked):
    case = with_times(sample(Player(blocked=blocked, late=5, early=-138, bare=BARE_ROUND - 1 - EMPTY)))
    assert (case.verdict, case.time_us, case.floor_us) == (Verdict.ACCEPTED, 3, 3)


def test_a_call_that_saves_the_switch_pays_for_all_its_time_or_is_refused():
    delayed = Player(blocked=False, late=40, early=-100, bare=BARE_ROUND + 40 - EMPTY)
    assert with_times(sample(delayed)).time_us == 43
    hiding = Player(blocked=False, late=-138, early=-138, bare=WRONG)
    assert with_times(sample(hiding)).verdict is Verdict.RULE_VIOLATION


def measured(time_us, launching_us):
    samples = sample(Player(blocked=False, launching_us=launching_us, late=time_us + 2, early=time_us - 3))
    case = with_times(samples)
    clock = arithmetic.with_ties(GPU_RULES, CLOCK, [case], [Timed(samples=samples)])
    return Measured.of(case.time_us, case.low_us, case.high_us, clock)


def test_many_launches_widen_the_interval_and_the_tie():
    fast, slow = measured(660, 1500), measured(680, 1500)
    assert slow.low < fast.time < slow.time < fast.high
    assert slow.ties(fast)
    assert measured(44, 100) == measured(44, 0)
    assert not measured(680, 100).is_close_to(measured(660, 100))


def test_dawdling_buys_no_tie_with_a_call_of_few_launches_and_little_interval():
    dawdler = measured(680, 1e6)
    assert not dawdler.ties(measured(676, 10))
    assert dawdler.low == pytest.approx(680 * 0.96, abs=0.01)


def test_the_launches_of_a_call_that_blocks_show_in_how_far_it_outlasts_its_kernels():
    assert sample(Player(late=720, early=660), call_seconds=0.0025).launching_us == 1500
    assert sample(Player(late=720, early=660), call_seconds=0.0009).launching_us == 0


@pytest.mark.parametrize("tick_us", [0.032, 1.024])
def test_intervals_cover_however_coarse_the_timer_is(tick_us):
    rng, covered = random.Random(1), 0

    def stamped(true_us):
        return [(rng.gauss(true_us, 0.15) / tick_us + rng.random()) // 1 * tick_us for _ in range(160)]

    for _ in range(200):
        empty_us, time_us = rng.uniform(270, 290), rng.uniform(5, 50)
        empty = statistics.median(stamped(empty_us))
        first = Calibration(Interval(empty, empty, empty), 3.0, tick_us=tick_us)
        samples = Samples(raw_us=tuple(stamped(empty_us + time_us - 3)), early=True)
        case = with_times(samples, arithmetic.make_clock(GPU_RULES, "cold", first, None))
        covered += case.low_us <= time_us <= case.high_us
    assert covered >= 195
