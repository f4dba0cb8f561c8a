import functools
from types import SimpleNamespace

import pytest

from grader.core.result import CaseResult, Verdict
from grader.referee import probes
from grader.referee.stop import Stop

CASE = CaseResult(name="c", verdict=Verdict.ACCEPTED)


def answering(data):
    return SimpleNamespace(ask=lambda *_, **__: SimpleNamespace(data=data))


def test_the_second_clocks_times_are_summarised():
    assert probes.with_second_clock(answering([3.0, 1, 2.0]), CASE).time_us == 2


@pytest.mark.parametrize("data", [None, [], [0], [-1.0], ["1"], [1e300], [1.0] * 1001, {"0": 1}])
def test_anything_but_times_is_a_violation(data):
    with pytest.raises(Stop, match="list of times"):
        probes.with_second_clock(answering(data), CASE)


def test_a_profile_is_kept_only_if_it_can_be_passed_on():
    deep = functools.reduce(lambda inner, _: {"a": inner}, range(250), {})
    assert [probes.with_profile(answering(each), CASE).profile for each in ({"a": 1}, [1], deep)] == [
        {"a": 1},
        None,
        None,
    ]
