"""A returned tensor that must be copied into the arena costs time, and the case says so."""

from pathlib import Path

import pytest

from grader import Options, Submission

RETURNED = Path(__file__).parent.parent / "suites/problems/returned"
SOURCE = """
import itertools
numbers = itertools.count(1)

def run(x):
    return x * x if next(numbers) == {copied_call} else x.mul_(x)
"""


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("copied_call", "noted"), [(1, False), (10, True)])
def test_a_copy_in_any_gated_call_is_noted(warm, device, copied_call, noted):
    submission = Submission.from_source(SOURCE.format(copied_call=copied_call))
    result = warm.grade(submission, RETURNED, Options(device=device, cases=("tiny",)))
    assert result.accepted, result.message
    assert any("had to be copied" in note for note in result.cases[0].notes) is noted
