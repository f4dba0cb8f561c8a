import itertools
import math
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.batch.statistics import REPORTED_P, TalliedSample, Tally, pass_at_k

SPEEDUPS = st.sampled_from([*REPORTED_P[1:], 1e-4, 1e4]) | st.floats(0.1, 10)


@pytest.mark.parametrize("samples", range(1, 7))
def test_pass_at_k_is_the_share_of_draws_with_an_accepted_sample(samples):
    for accepted, k in itertools.product(range(samples + 1), range(1, samples + 1)):
        draws = [min(draw) < accepted for draw in itertools.combinations(range(samples), k)]
        assert pass_at_k(samples, accepted, k) == pytest.approx(statistics.fmean(draws))


def tally(problems):
    """Each sample is its speed-up, or None if it was wrong."""
    made = Tally(timed=True)
    for samples in problems:
        for number, speedup in enumerate(samples):
            shared = ("problem", number == 0, len(samples), sum(each is not None for each in samples), "")
            own = ("accepted", speedup, speedup * 0.9, speedup * 1.1) if speedup else ("wrong_answer",)
            made.add(TalliedSample(*shared, *own))
    return made.figures()


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.lists(st.none() | SPEEDUPS, min_size=1, max_size=5), min_size=1, max_size=5))
def test_the_figures_follow_their_definitions(problems):
    figures = tally(problems)
    for p in REPORTED_P:
        fast = [[(each or 0) > p for each in samples] for samples in problems]
        assert figures.fast_p[str(p)] == pytest.approx(statistics.fmean(map(statistics.fmean, fast)))
        assert figures.fast_p_first_sample[str(p)] == pytest.approx(statistics.fmean(each[0] for each in fast))
        assert figures.fast_p_low[str(p)] <= figures.fast_p[str(p)] <= figures.fast_p_high[str(p)]
    assert list(figures.pass_at_k) == [str(k + 1) for k in range(min(map(len, problems)))]
    assert figures.pass_at_k["1"] == pytest.approx(figures.fast_p["0.0"])
    speedups = [each for samples in problems for each in samples if each]
    assert figures.mean_speedup == (pytest.approx(statistics.geometric_mean(speedups), abs=1e-6) if speedups else None)


def test_an_accepted_sample_without_a_speedup_counts_only_as_correct():
    made = Tally(timed=True)
    made.add(TalliedSample("problem", True, 1, 1, "", "accepted"))
    figures = made.figures()
    assert (figures.fast_p["0.0"], figures.fast_p["0.5"], figures.fast_p_high["0.5"]) == (1, 0, 0)
    assert figures.accepted_without_speedup == 1


def test_pass_at_k_holds_for_many_samples():
    assert pass_at_k(100_000, 1, 1000) == pytest.approx(0.01)
    assert math.isclose(pass_at_k(2000, 1500, 1000), 1)
