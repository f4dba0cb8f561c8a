import contextlib

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.arena.memory import HEAP
from grader.referee.memory.returned import read_returned
from grader.referee.stop import Stop

SIZE = HEAP + 4096


def tensor(at=HEAP, dtype="float32", shape=(2, 3), stride=(3, 1)):
    return ["tensor", [at, {"dtype": dtype, "shape": list(shape), "stride": list(stride)}]]


def test_the_structure_is_kept():
    returned = read_returned(["tuple", [tensor(), None, ["dict", [["k", tensor(HEAP + 36)]]]]], SIZE, 4096)
    assert returned.fill(["first", "second"]) == ("first", None, {"k": "second"})
    assert [(each.at, each.view.offset, each.view.extent()) for each in returned.places] == [
        (HEAP, 0, 24),
        (HEAP + 32, 1, 28),
    ]


@pytest.mark.parametrize(
    "description",
    [
        tensor(at=0),
        tensor(at=SIZE - 20),
        tensor(at=HEAP + 2),
        tensor(at=True),
        tensor(stride=(-3, 1)),
        tensor(stride=(1 << 20, 1)),
        tensor(stride=(1,)),
        tensor(dtype="load"),
        tensor(dtype="qint8"),
    ],
)
def test_a_false_account_is_a_violation(description):
    with pytest.raises(Stop) as caught:
        read_returned(description, SIZE, 4096)
    assert caught.value.verdict == "rule_violation"


@pytest.mark.parametrize(
    "description",
    [
        ["float", "1.5"],
        ["dataclass", ["os", "system", ["dict", []]]],
        ["list", [tensor()] * 65],
        tensor(shape=(1 << 30, 1 << 10), stride=(0, 0)),
        tensor(shape=(0, 1 << 40), stride=(0, 0)),
    ],
)
def test_anything_but_a_few_small_tensors_is_a_wrong_answer(description):
    with pytest.raises(Stop) as caught:
        read_returned(description, SIZE, 4096)
    assert caught.value.verdict == "wrong_answer"


numbers = st.sampled_from([0, 1, 2, 3, 7, 1000, -1, 1 << 47, 1.0, None])
dtypes = st.sampled_from(sorted(name for name, each in vars(torch).items() if isinstance(each, torch.dtype)))
tensors = st.integers(0, 4).flatmap(
    lambda rank: st.builds(tensor, st.integers(HEAP - 8, SIZE + 8), dtypes, *[st.tuples(*[numbers] * rank)] * 2)
)
trees = st.recursive(
    tensors | numbers, lambda inner: st.tuples(st.sampled_from(["list", "dict"]), st.lists(inner)).map(list)
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(tensors | trees)
@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_whatever_is_believed_lies_inside_the_arena_and_can_be_viewed(description):
    with contextlib.suppress(Stop):
        for place in read_returned(description, SIZE, 4096).places:
            assert HEAP <= place.at <= place.at + place.view.extent() <= SIZE
            storage = torch.UntypedStorage(place.view.extent())
            assert place.view.over(storage).shape == place.view.shape
            assert storage.nbytes() == place.view.extent()
