import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.statistics import median_interval, middle_of, samples_needed, score, spread

times = st.lists(st.floats(1e-3, 1e9), min_size=1, max_size=200)


@pytest.mark.parametrize(("count", "low", "high"), [(1, 1, 1), (5, 1, 5), (9, 2, 8), (15, 4, 12), (100, 40, 61)])
def test_the_interval_has_the_ranks_of_the_binomial_table(count, low, high):
    interval = median_interval(range(1, count + 1))
    assert (interval.low, interval.median, interval.high) == (low, (count + 1) / 2, high)


@pytest.mark.parametrize("count", [15, 40, 200])
def test_the_interval_covers_the_median_of_a_skewed_distribution(count):
    rng = random.Random(count)
    intervals = [median_interval([rng.expovariate(1) for _ in range(count)]) for _ in range(1000)]
    assert 930 <= sum(each.low <= math.log(2) <= each.high for each in intervals) <= 990


@settings(derandomize=True, deadline=None)
@given(times, st.data())
def test_a_disturbed_round_never_improves_the_median(samples, data):
    index = data.draw(st.integers(0, len(samples) - 1))
    before, after = median_interval(samples), median_interval([*samples[:index], math.inf, *samples[index + 1 :]])
    assert before.low <= before.median <= before.high
    assert after.median >= before.median


@settings(derandomize=True, deadline=None)
@given(times)
def test_the_middle_ends_on_samples_either_side_of_the_median(samples):
    middle = middle_of(samples)
    assert {middle.low, middle.high} <= set(samples)
    assert middle.low <= middle.median <= middle.high


@pytest.mark.parametrize(("count", "low", "high"), [(1, 1, 1), (4, 2, 3), (15, 4, 12), (60, 4, 57), (200, 11, 190)])
def test_the_middle_leaves_out_a_twentieth_or_three_samples_on_each_side(count, low, high):
    middle = middle_of(range(1, count + 1))
    assert (middle.low, middle.high) == (low, high)


def test_the_spread_ignores_outliers_and_sizes_the_sample():
    rng = random.Random(0)
    deviation = spread([rng.gauss(50, 2) for _ in range(5000)] + [math.inf] * 20)
    assert deviation == pytest.approx(2, rel=0.05)
    interval = median_interval([rng.gauss(50, 2) for _ in range(round(samples_needed(deviation, 0.1)))])
    assert (interval.high - interval.low) / 2 == pytest.approx(0.1, rel=0.25)


@pytest.mark.parametrize(("ranking", "expected"), [("geomean", 8), ("mean", 12.25), ("last", 16)])
def test_scores_leave_out_cases_of_no_weight(ranking, expected):
    assert score([1, 16, 1e-9], [1, 3, 0], ranking) == pytest.approx(expected)
    assert score([1.0], [0], ranking) is None
