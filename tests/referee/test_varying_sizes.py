"""Inputs whose sizes differ between calls, and results whose shapes or dtypes follow them."""

import pytest
import torch

from grader.arena.memory import HEAP, MIB
from grader.core.result import Work
from grader.errors import ProblemError
from grader.referee.memory import room
from grader.referee.memory.delivery import Delivery
from grader.referee.memory.layout import Region
from grader.referee.memory.sizes import Size, median_work
from grader.referee.stop import WrongAnswer
from grader.wire.orders import Reply
from tests.formats.native.test_gradings import DEVICES, grade, write
from tests.referee.test_returned import tensor

RETURNED = 'y = { match = "value", delivery = "returned" }'
CASES = 'cases = [{ name = "only", params = { n = 0 } }]'


def drawing(sizes, reference, out=False):
    """The first size is that of the rehearsal's two draws, and the last three repeat."""
    return f"""
import itertools
sizes = itertools.chain({sizes[:1]}, {sizes}, itertools.cycle({sizes[-3:]}))
def constants(rng): return {{"w": randn(rng, 1)}}
def generate(rng):
    x = randn(rng, next(sizes))
    return {{"x": x, "out": torch.empty_like(x)}} if {out} else {{"x": x}}
def reference(x, w): return {reference}
"""


GROWING = [1000, 1000, 0, 1_000_000, 3000, 1, 50]
"""The fourth outgrows the arena."""
NEGATED_ONCE = "done = []\ndef negated(w):\n if not done: done.append(w.neg_())\n return w\n"
"""A constant that was repacked in place must reach a new arena as it was left."""


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("reference", "source"),
    [
        ("x * -w", "def f(x, w, out): torch.mul(x, negated(w), out=out)"),
        ("x * -w", "def f(x, w): return x * negated(w)"),
        ("x * -w", "def f(x, w): return x.mul_(negated(w))"),
        ("x.gt(w).sum()", "def f(x, w): return x.gt(-negated(w)).sum()"),
    ],
    ids=["passed", "returned", "returns_its_input", "of_one_shape"],
)
def test_sizes_may_vary_a_hundredfold(warm, tmp_path, device, reference, source):
    out = "out=" in source
    outputs = 'out = { match = "value" }' if out else RETURNED
    problem = write(tmp_path / "p", drawing(GROWING, reference, out), ("x", "w"), outputs, CASES)
    result = grade(warm, problem, NEGATED_ONCE + source, device)
    assert result.accepted and result.cases[0].calls >= 5, result.message


def test_a_returned_argument_of_one_shape_may_move(warm, tmp_path):
    code = "import itertools\nsizes = itertools.cycle([900, 900, 900, 5, 700])\ndef reference(x): return -x\n"
    code += "def generate(rng): return {'pad': randn(rng, next(sizes)), 'x': randn(rng, 999)}"
    result = grade(warm, write(tmp_path / "p", code, ("pad", "x"), RETURNED, CASES), "def f(pad, x): return x.neg_()")
    assert result.accepted, result.message


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("x[:9] * w", "y has shape (9,), not (20,).\nThe first call of this case was right. The sizes"),
        ("x.repeat(1 if len(x) == 9 else 99) * w", "more than the ref"),
    ],
)
def test_a_result_must_follow_the_size_of_each_call(warm, tmp_path, value, words):
    problem = write(tmp_path / "p", drawing([9, 9, 20], "x * w"), ("x", "w"), RETURNED, CASES)
    result = grade(warm, problem, f"def f(x, w): return {value}")
    assert result.verdict == "wrong_answer" and words in result.message, result.message


@pytest.mark.parametrize("device", DEVICES)
def test_the_work_and_the_floor_are_not_those_of_one_large_draw(warm, tmp_path, device):
    code = drawing([1 << (26 if device == "cuda" else 16), 10, 20, 30], "x * w")
    problem = write(tmp_path / "p", code, ("x", "w"), RETURNED, f"reads_all_inputs = true\n{CASES}")
    result = grade(warm, problem, "def f(x, w): return x * w", device, "ranked")
    assert result.accepted, result.message
    assert result.cases[0].work == Work(elements=20, bytes=4 * 41)


def test_declared_work_stands():
    sizes = [Size(input_bytes=0, moved_bytes=8 * each, elements=each) for each in (100, 1, 3)]
    assert median_work(Work(bytes=5, flops=6), sizes) == Work(elements=3, bytes=5, flops=6)


def test_an_arena_grows_by_more_than_it_must_if_there_is_room():
    old = room.Allotment(arena=HEAP + 3 * MIB, heap=2 * MIB, reserve=7, cramped=False)
    roomy, tight = (room.grown(old, 1000 * MIB, free * MIB) for free in (70_000, 1400))
    assert roomy.arena > 2000 * MIB and (roomy.heap, roomy.reserve, roomy.cramped) == (2 * MIB, 7, False)
    assert tight.arena == 1100 * MIB and tight.cramped


def test_an_account_after_the_clock_chooses_neither_place_nor_order():
    frozen, delivery = Region(HEAP, torch.arange(512.0).view(torch.uint8)), Delivery(MIB)

    def unpack(keys, gated, **how):
        returned = ["dict", [[key, tensor(shape=(2,), **how)] for key in keys]]
        value = delivery.unpack(Reply(type="idle", returned=returned), frozen, 2 * HEAP, gated=gated)
        return {key: each.tolist() for key, each in value.items()}

    honest = unpack("ab", False, stride=(1,))
    assert honest == {"a": [0, 1], "b": [256, 257]} == unpack("ab", True, at=HEAP + 64, stride=(5,))
    with pytest.raises(WrongAnswer, match="other keys"):
        unpack("ba", True, stride=(1,))


TWO_CASES = 'cases = [{ name = "a", params = { kind = "half" } }, { name = "b", params = { kind = "float" } }]'
TYPED = """
def generate(rng, kind): return {"x": randn(rng, 99).to(getattr(torch, kind))}
def reference(x): return -x.double()
"""


def typed(folder, dtype):
    outputs = f'y = {{ match = "tolerance", delivery = "returned", dtype = {dtype} }}'
    return write(folder, TYPED, outputs=outputs, more=TWO_CASES)


@pytest.mark.parametrize("dtype", ['"x.dtype"', '{ a = "float16", b = "x.dtype" }'])
def test_a_returned_dtype_may_differ_by_case(warm, tmp_path, dtype):
    problem = typed(tmp_path / "p", dtype)
    assert (problem.baseline is None) == dtype.startswith("{")
    assert grade(warm, problem, problem.baseline or "def f(x): return -x").accepted
    wrong = grade(warm, problem, "def f(x): return -x.half()")
    assert wrong.message.startswith("Case b: y has dtype torch.float16, not torch.float32")


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        ('"z.dtype"', "but the inputs are x"),
        ('{ c = "float16" }', "unknown key 'outputs.y.dtype.c'"),
        ("{ a = 1 }", "a st"),
    ],
)
def test_a_dtype_of_nothing_is_refused(tmp_path, dtype, words):
    with pytest.raises(ProblemError, match=words):
        typed(tmp_path / "p", dtype)
