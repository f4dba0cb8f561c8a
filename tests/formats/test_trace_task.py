"""Inputs and tolerances, with the task in this process."""

import math
import re
import typing

import pytest
import safetensors.torch
import torch

from grader import ProblemError, load_problem
from grader.formats.trace.plan import Argument
from grader.formats.trace.referee.inputs import filled
from grader.formats.trace.referee.tolerance import compare
from grader.formats.trace.schema import DType, Tolerance
from grader.referee.compare import bits, numbers
from grader.referee.task import Answer
from tests.formats.trace_files import REFERENCE, flashinfer, sol, workload

CPU = torch.device("cpu")


def test_sol_has_constant_norm_weights_and_zeroed_outputs_and_flashinfer_has_neither(tmp_path, hosted):
    call = hosted(load_problem(sol(tmp_path)))[1]()
    x, weight, gain, y, sums = call.args
    assert (x.shape, weight.tolist(), gain, y.any(), sums.any()) == ((10, 20), [1] * 20, 2.0, False, False)
    assert call.constants == (weight,)
    call = hosted(load_problem(flashinfer(tmp_path)))[1]()
    assert call.args[1].std() > 0.3 and call.args[3].any() and not call.constants


def test_custom_inputs_are_secret_despite_a_fixed_seed(tmp_path, hosted):
    custom = {name: {"type": "custom"} for name in ("x", "norm_weight", "gain")}
    _, draw = hosted(load_problem(sol(tmp_path, [workload(**custom)], custom_inputs_entrypoint="make")))
    assert (draw(1).args[0].shape, draw(1).args[2]) == ((10, 20), 3.0)
    assert torch.equal(draw(1).args[0], draw(1).args[0]) and not torch.equal(draw(1).args[0], draw(2).args[0])


def test_a_blob_is_a_constant_and_must_fit_the_definition(tmp_path, hosted):
    folder = sol(tmp_path, [workload(norm_weight={"type": "safetensors", "path": "w.bin", "tensor_key": "w"})])
    file = folder / "w.bin"
    safetensors.torch.save_file({"w": torch.arange(20.0)}, file)
    loaded_before = load_problem(folder)
    assert [each.tolist() for each in hosted(loaded_before)[1]().constants] == [list(range(20))]
    for data, message in (
        (safetensors.torch.save({"w": torch.arange(21.0)}), r"shape \(21,\)"),
        (safetensors.torch.save({"w": torch.arange(20)}), "int64"),
        (safetensors.torch.save({"v": torch.arange(20.0)}), "no tensor named 'w'"),
        (b"junk", "not a safetensors file"),
    ):
        file.write_bytes(data)
        with pytest.raises(ProblemError, match=message):
            hosted(load_problem(folder))[1]()
    with pytest.raises(ProblemError, match="has changed"):
        hosted(loaded_before)[1]()


def test_a_reference_may_return_a_dict_or_a_number_and_write_into_its_inputs(tmp_path, hosted):
    reference = REFERENCE.replace("return y, y.sum(1)", "x.zero_(); return {'more': 1, 'sums': 4, 'y': y}")
    task, draw = hosted(load_problem(sol(tmp_path, reference=reference)))
    call = draw()
    y, sums = task.reference(call).returned
    assert torch.equal(y, call.args[0] * 2) and y.any() and (sums.item(), sums.dtype) == (4, torch.float32)
    assert task.check(call, Answer(returned=(y, sums))) is None
    for returned, message in (((y,), "each output"), ((y.double(), sums), "has dtype"), ((y, None), "sums is None")):
        assert message in task.check(call, Answer(returned=returned))


@pytest.mark.parametrize("dtype", [each for each in typing.get_args(DType) if each != "float4_e2m1"])
def test_every_dtype_can_be_drawn_zeroed_and_compared(dtype):
    torch.manual_seed(0)
    drawn, zeros = (filled(Argument("a", dtype, (64, 64), fill), CPU) for fill in ("random", "zeros"))
    values = numbers(drawn).double()
    largest = {"bool": 1, "int8": 128, "int1": 1024, "int3": 1024, "int6": 1024}.get(
        dtype[:4], 2 if "8" in dtype else 6
    )
    assert largest / 2 <= values.abs().max() <= largest and values.numel() == 64 * 64
    assert drawn.dtype == zeros.dtype == getattr(torch, dtype) and not bits(zeros).any()
    assert filled(Argument("a", dtype, (), "zeros"), CPU).shape == ()
    assert compare("a", drawn, drawn.clone(), Tolerance(), True).fault is None
    assert compare("a", bits(drawn).roll(1).view(drawn.dtype), drawn, Tolerance(), True).fault


@pytest.mark.parametrize(
    ("fill", "low", "high"),
    [
        ("binary", 0, 1),
        ("cos", -1, 1),
        ("positive", 0.1, 6),
        ("decay", -1, -0.001),
        ("log_decay", -5, -1),
        ("summed_decay", -6.4, 0),
        ("gate", -5, 0),
        ("softmax", 0, 1),
        ("weight", -0.7, 0.7),
    ],
)
def test_each_distribution_keeps_its_range(fill, low, high):
    torch.manual_seed(0)
    drawn = filled(Argument("a", "float32", (64, 64), fill), CPU)
    assert low <= drawn.min() < drawn.max() <= high


def test_a_causal_mask():
    least = torch.finfo(torch.float16).min
    assert filled(Argument("a", "float16", (2, 2, 2), "causal"), CPU).tolist() == [[[0, least], [0, 0]]] * 2


def wrong_in(count, value, right=1.0):
    expected = torch.full((200,), right)
    return torch.cat([torch.full((count,), value), expected[count:]]), expected


@pytest.mark.parametrize(
    ("pair", "tolerance", "is_sol", "fault"),
    [
        (wrong_in(200, 1.015), {}, True, None),
        (wrong_in(200, 1.015), {}, False, "more than both"),
        (wrong_in(200, 100.9, 100.0), {}, False, None),
        (wrong_in(2, 9.0), {}, True, None),
        (wrong_in(3, 9.0), {}, True, "3 of 200 .* At most 1% may"),
        (wrong_in(1, 9.0), {"required_matched_ratio": 1}, True, "None may"),
        (wrong_in(1, 9.0), {"max_error_cap": 5}, True, "largest error is 8"),
        (wrong_in(1, math.nan), {}, True, "NaN or infinite"),
        (wrong_in(0, 0.0, -math.inf), {}, True, "NaN or infinite"),
        (wrong_in(0, 0.0, -math.inf), {"allow_negative_inf": True}, True, None),
        (wrong_in(1, 0.0, -math.inf), {"allow_negative_inf": True}, True, "NaN or infinite"),
        (wrong_in(1, -math.inf), {"allow_negative_inf": True}, True, "NaN or infinite"),
        (wrong_in(200, 0.0, 0.001), {}, True, "all zeros"),
        (wrong_in(200, 0.0, 0.001), {}, False, None),
        ((torch.empty(0), torch.empty(0)), {}, True, None),
    ],
)
def test_each_harness_has_its_own_rule(pair, tolerance, is_sol, fault):
    found = compare("y", *pair, Tolerance(**tolerance), is_sol).fault
    assert found is None if fault is None else re.search(fault, found)


def test_the_errors_are_measured_across_pieces():
    expected = torch.full((3, 1 << 19), 4.0)
    got = expected.clone()
    got[2, -1] = 5
    assert compare("y", got, expected, Tolerance(), True).figures == {
        "max_absolute_error": 1,
        "max_relative_error": 0.25,
    }
