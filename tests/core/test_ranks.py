from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.ranks import Measured, shared_ranks

entries = st.lists(st.tuples(st.integers(1, 30), st.integers(0, 30), st.integers(0, 3)), min_size=1, max_size=12)


def test_small_steps_do_not_tie_the_whole_field():
    assert shared_ranks([Measured(time, time, time, 0.5) for time in (10, 10.4, 10.8, 11.2, 20)]) == [1, 1, 3, 3, 5]


@settings(derandomize=True, database=None, deadline=None)
@given(entries)
def test_ranks_follow_the_times_and_no_interval_changes_them(drawn):
    wide = [Measured(time, time - width, time + width, error) for time, width, error in sorted(drawn)]
    ranks = shared_ranks(wide)
    assert ranks == sorted(ranks) == shared_ranks([Measured(e.time, e.time, e.time, e.clock_error) for e in wide])
    assert all(
        each.time - wide[rank - 1].time <= wide[rank - 1].clock_error for rank, each in zip(ranks, wide, strict=True)
    )
