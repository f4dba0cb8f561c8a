"""A returned tensor that must be copied into the arena costs time, and the case says so."""

from pathlib import Path

import pytest
import torch

from grader import Options, Submission
from grader.arena.memory import BAND, HEAP, Arena
from grader.player.returns import BadReturn, Heap, Returns
from grader.referee.memory.delivery import Delivery
from grader.referee.memory.guards import Guards
from grader.referee.task import Call
from grader.wire import orders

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


HEAP_BYTES = 3 * ((4 << 10) + 2 * BAND)
"""For three results of 4 KiB."""


@pytest.fixture
def arena():
    return Arena.create(HEAP + HEAP_BYTES, torch.device("cpu"))


@pytest.fixture
def returns(arena):
    return Returns(arena, HEAP_BYTES)


def call(returns, value, on_host=0):
    arranged = orders.Arrange(slots=[], arguments=None, outputs=None, returns=True, on_host=on_host)
    return orders.Reply(type="idle", **returns.call(value, orders.Call(), arranged))


def test_temporaries_in_the_pool_leave_room_for_a_copy_and_for_bands():
    block = (1 << 10) + 2 * BAND
    heap = Heap(0, 3 * block)
    assert [heap.take(1 << 10, leave=block) for _ in range(3)] == [0, block, None]
    assert heap.take(1 << 10) == 2 * block


def test_a_result_that_the_submission_keeps_is_told_from_one_that_it_drops(returns):
    state = torch.ones(1024)
    call(returns, lambda: state[:])
    assert returns.is_kept()
    call(returns, lambda: state + 1)
    assert not returns.is_kept()


def pooled(returns, arena):
    """A block of 4 KiB, as torch's allocator gets it on a GPU."""
    returns._segments.add(4 << 10)
    at = returns._allocate(4 << 10, 0, None) - arena.address
    return at, arena.bytes[at : at + (4 << 10)].view(torch.float32)


@pytest.mark.parametrize(
    ("part", "stray", "words"),
    [
        (slice(None), 4096 + 7, "past the end of the returned tensor, by up to 2 elements"),
        (slice(None), -1, "before the start of the returned tensor, by up to 1 element"),
        (slice(0, 333), 333 * 4, None),  # torch may have put another tensor there
        (slice(128, None), 511, None),
    ],
)
def test_a_result_is_guarded_where_it_meets_the_edge_of_its_block(returns, arena, part, stray, words):
    at, block = pooled(returns, arena)
    neighbour = pooled(returns, arena)[1]
    delivery = Delivery(HEAP_BYTES)
    delivery.learn(call(returns, lambda: block[part]), arena.size)
    guards = Guards(Call(args=()), "", [], delivery.edges(arena.bytes), torch.Generator())
    block.zero_(), neighbour.zero_()
    assert guards.fault() is None
    arena.bytes[at + stray] += 1
    assert words in guards.fault() if words else guards.fault() is None


def test_a_guarded_block_is_not_handed_out_again_until_the_result_has_a_new_place(returns, arena):
    at, block = pooled(returns, arena)
    call(returns, lambda: block)
    returns._free(arena.address + at, 4 << 10, 0, None)
    assert pooled(returns, arena)[0] != at
    call(returns, lambda: None)
    assert pooled(returns, arena)[0] == at


def test_a_result_with_no_memory_is_on_the_wrong_device_whatever_the_reference_returns(returns):
    with pytest.raises(BadReturn, match="on the device meta, but its result must be on cpu"):
        call(returns, lambda: torch.empty(3, device="meta"), on_host=1)


@pytest.mark.gpu
def test_a_new_tensor_needs_no_copy_in_a_later_and_larger_arena(warm):
    submission = Submission.from_source("def run(x): return x * x")
    result = warm.grade(submission, RETURNED, Options(device="cuda", cases=("medium", "tiny")))
    assert result.accepted, result.message
    assert not any("had to be copied" in note for case in result.cases for note in case.notes)
