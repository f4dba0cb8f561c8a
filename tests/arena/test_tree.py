import collections
import dataclasses
import math

import orjson
import pytest
import torch

from grader.arena import tree
from grader.arena.memory import BAND, Arena
from grader.player.returns import Heap

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Config:
    weight: object
    scale: float


def crossed(value):
    return tree.decode(orjson.loads(orjson.dumps(tree.encode(value, lambda each: each.tolist()))), torch.tensor)


@pytest.mark.parametrize(
    "value",
    [None, True, "é", 2**80, -math.inf, 0.1, 1j, torch.bfloat16, torch.device("cpu"), torch.Size([2]), {(1, 2): [()]}],
)
def test_a_plain_value_crosses_unchanged(value):
    assert (type(crossed(value)), crossed(value)) == (type(value), value)


def test_containers_keep_their_fields_and_the_order_of_their_tensors():
    value = [Pair(torch.tensor(1), {"config": Config(torch.tensor(2), math.nan)}), torch.tensor(3)]
    assert [each.item() for each in tree.tensors(crossed(value))] == [1, 2, 3]
    assert math.isnan(crossed(value)[0].right["config"].scale)
    assert tree.map_tensors(value, torch.neg)[0].right["config"].weight == -2
    assert value[0].right["config"].weight == 2


def test_anything_else_is_named():
    with pytest.raises(TypeError, match="a Linear cannot"):
        crossed([torch.nn.Linear(1, 1)])


def test_each_storage_is_a_window_of_its_own_on_the_arena():
    arena = Arena.create(4096, torch.device("cpu"))
    arena.storage(1024, 4).fill_(7)
    assert arena.bytes[1023:1029].tolist() == [0, 7, 7, 7, 7, 0]


def test_the_heap_reuses_what_is_given_back_and_never_overflows():
    heap, second = Heap(4096, 4096 + 6 * BAND), 5120 + 2 * BAND
    assert [heap.take(size) for size in (1, 2000, 1025, 1024)] == [4096, second, None, 7168 + 4 * BAND]
    assert (heap.give_back(second), heap.give_back(second + 1), heap.take(2048)) == (True, False, second)
