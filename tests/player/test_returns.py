"""A returned tensor that must be copied into the arena costs time, and the case says so."""

from pathlib import Path

import pytest
import torch

from grader import Options, Submission
from grader.arena.memory import HEAP, Arena
from grader.player.returns import Heap, Returns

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


@pytest.fixture
def returns():
    """With a heap for three results of 4 KiB."""
    return Returns(Arena.create(HEAP + (12 << 10), torch.device("cpu")), 12 << 10)


def test_temporaries_in_the_pool_leave_room_for_a_copy():
    heap = Heap(0, 3 << 10)
    assert [heap.take(1 << 10, leave=1 << 10) for _ in range(3)] == [0, 1 << 10, None]
    assert heap.take(1 << 10) == 2 << 10


def test_a_result_that_the_submission_keeps_is_told_from_one_that_it_drops(returns):
    state = torch.ones(1024)
    returns.call(lambda: state[:], gated=False, settle=False)
    assert returns.is_kept()
    returns.call(lambda: state + 1, gated=False, settle=False)
    assert not returns.is_kept()


@pytest.mark.gpu
def test_a_new_tensor_needs_no_copy_in_a_later_and_larger_arena(warm):
    submission = Submission.from_source("def run(x): return x * x")
    result = warm.grade(submission, RETURNED, Options(device="cuda", cases=("medium", "tiny")))
    assert result.accepted, result.message
    assert not any("had to be copied" in note for case in result.cases for note in case.notes)
