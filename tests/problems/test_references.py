"""Each bundled reference against its statement's formula, written as a plain loop."""

import itertools
import math

import pytest
import torch

from grader.core.problem import Case
from grader.formats.find import load_problem
from grader.formats.native.referee.task import NativeTask
from grader.referee.seeds import Seed
from grader.referee.task import Answer


def draw(name, **params):
    task = NativeTask(load_problem(name), torch.device("cpu"))
    call = task.draw(Case(name="drawn", params=params), Seed(1, 2))
    return task, call, task.reference(call).outputs


@pytest.mark.parametrize(("rows", "d"), [(1, 16), (33, 112), (128, 64), (129, 256), (257, 208)])
def test_nvfp4_swizzle(rows, d):
    _, call, outputs = draw("nvfp4_swizzle", rows=rows, d=d)
    scales, tiles = call.args[0].tolist(), math.ceil(d // 16 / 4)
    expected, padding = [0] * (math.ceil(rows / 128) * tiles * 512), torch.ones_like(outputs["out"], dtype=torch.bool)
    for r, b in itertools.product(range(rows), range(d // 16)):
        place = ((r // 128) * tiles + b // 4) * 512 + (r % 32) * 16 + ((r % 128) // 32) * 4 + b % 4
        expected[place], padding[place] = scales[r][b], False
    assert outputs["out"].tolist() == expected
    handed = call.outputs["out"]
    assert not handed[padding].any()
    assert (handed != outputs["out"])[~padding].float().mean() > 0.9


def test_nvfp4_swizzle_is_scored_on_its_two_large_cases():
    cases = load_problem("nvfp4_swizzle").cases
    assert [case.name for case in cases if case.weight] == ["rows28672_d8192", "rows131072_d8192"]
    assert sum(case.timed for case in cases) == 15


def test_relu():
    _, call, outputs = draw("relu", shape=[2051], spacing=2)
    x = call.args[0].tolist()
    assert {"nan", "inf", "-inf", "-0.0"} <= set(map(str, x))
    assert outputs["out"].tolist() == [value if value > 0 else 0 for value in x]


def test_top_k():
    _, call, outputs = draw("top_k", rows=9, width=40, k=7)
    assert outputs["values"].tolist() == [sorted(row, reverse=True)[:7] for row in call.args[0].tolist()]


@pytest.mark.parametrize(
    ("indices", "complaint"),
    [([1, 3], None), ([3, 1], None), ([1, 1], "repeat"), ([1, -1], "range"), ([1, 4], "range"), ([1, 0], "point at")],
)
def test_top_k_indices(indices, complaint):
    task, call, _ = draw("top_k", rows=1, width=4, k=2)
    call.args[0].copy_(torch.tensor([[0.0, 5.0, 1.0, 5.0]]))
    fault = task.check(call, Answer({"values": torch.full((1, 2), 5.0), "indices": torch.tensor([indices]).int()}))
    assert complaint in fault if complaint else fault is None


def test_matmul():
    task, call, outputs = draw("matmul", m=3, n=4, k=5)
    a, b = (each.tolist() for each in call.args)
    expected = [[sum(a[i][k] * b[k][j] for k in range(5)) for j in range(4)] for i in range(3)]
    torch.testing.assert_close(outputs["out"], torch.tensor(expected))
    assert task.work(call.private).flops == 3 * 4 * 9


def test_matmul_allows_the_worst_order_of_summation():
    task, call, _ = draw("matmul", m=8, n=8, k=4096)
    a, b = call.args
    total = torch.zeros(8, 8)
    for term in (a.t()[:, :, None] * b[:, None, :]).sort(0).values:
        total += term
    assert task.check(call, Answer({"out": total})) is None


@pytest.mark.parametrize(("length", "width"), [(9, 4), (2, 4), (5, 1)])
def test_causal_conv1d(length, width):
    _, call, outputs = draw("causal_conv1d", batch=2, channels=3, length=length, width=width)
    x, weight, bias = (each.tolist() for each in call.args)
    for b, c, t in itertools.product(range(2), range(3), range(length)):
        taps = [weight[c][j] * x[b][c][t - (width - 1) + j] for j in range(width) if t - (width - 1) + j >= 0]
        assert outputs["out"][b, c, t].item() == pytest.approx(bias[c] + sum(taps), rel=2**-8, abs=1e-6)
