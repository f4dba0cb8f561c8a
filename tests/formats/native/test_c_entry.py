import ctypes
import dataclasses
import random

import pytest
import torch

from grader.errors import ProblemError
from grader.formats.find import load_problem
from grader.formats.native.spec import parse_spec
from grader.formats.templates import template

SPEC = """version = 1
name = "scale"
entry = "scale"
inputs = ["alpha", "x"]
cases = [{ name = "one" }]
%s
[outputs.out]
match = "value"
"""


def spec(*parameters, more=""):
    return parse_spec(SPEC % f"c_entry = {list(parameters)!r}" + more, "problem.toml")


def test_the_declarations_of_relu():
    entry = load_problem("relu").c_entry
    assert (
        entry.declaration("cuda") == 'extern "C" void relu(const float* x, float* out, int64_t n, cudaStream_t stream)'
    )
    assert entry.declaration("cpp") == 'extern "C" void relu(const float* x, float* out, int64_t n, void* stream)'
    assert (
        entry.declaration("mojo") == '@export("relu")\ndef relu(x_at: Int, out_at: Int, n: Int, stream: Int) abi("C")'
    )


def test_a_call_becomes_addresses_and_numbers_in_the_listed_order():
    entry = spec(
        "float *y = out", "int last=x.shape[-1]", " const  float * x", "double alpha", "size_t n = x.numel()"
    ).c_entry
    x, out = torch.zeros(3, 5), torch.zeros(3, 5)
    assert entry.values((0.5, x), {"out": out}, 7) == [out.data_ptr(), 5, x.data_ptr(), 0.5, 15, 7]
    pointer = ctypes.c_void_p
    assert entry.argtypes == [pointer, ctypes.c_int32, pointer, ctypes.c_double, ctypes.c_size_t, pointer]


def test_fp4_is_a_pointer_to_pairs_and_a_type_of_arithmetic():
    read = parse_spec(SPEC % 'flops_type = "fp4"\nc_entry = ["const __nv_fp4x2_e2m1* x", "float* out"]', "problem.toml")
    pairs, out = torch.zeros(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2), {"out": torch.zeros(8)}
    assert read.flops_type == "fp4" and read.c_entry.misfit((1, pairs), out) is None
    assert "holds float32" in read.c_entry.misfit((1, torch.zeros(4)), out)
    assert "(const uint8_t* x," in read.c_entry.declaration("cpp")
    problem = dataclasses.replace(load_problem("relu"), c_entry=read.c_entry)
    assert "#include <cuda_fp4.h>" in template(problem, "cuda") and "Data[DType.uint8]" in template(problem, "mojo")


def test_it_changes_its_own_digest_and_not_the_problems():
    rows, columns = (spec("float* out", f"int64_t n = x.shape[{axis}]") for axis in (0, 1))
    assert rows.sha256 == columns.sha256 == parse_spec(SPEC % "", "problem.toml").sha256
    assert rows.c_entry.sha256 != columns.c_entry.sha256


@pytest.mark.parametrize(
    ("parameter", "complaint"),
    [
        ("flaot* x", "Did you mean 'float'"),
        ("const float* y", "'y', which is no argument"),
        ("float** x", "Write a parameter like"),
        ("int64_t n = len(x)", "Write a parameter like"),
        ("float n = x.numel()", "needs an integer type"),
        ("int* n = x.numel()", "needs an integer type"),
        ("__half alpha", "by value"),
        ("int stream = x.numel()", "two parameters named 'stream'"),
        ("float* out", "two parameters named 'out'"),
    ],
)
def test_a_bad_parameter_is_named(parameter, complaint):
    with pytest.raises(ProblemError, match=r"problem\.toml: c_entry") as caught:
        spec("float* out", parameter)
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("parameter", "complaint"),
    [
        ("const __nv_bfloat16* x", None),
        ("const uint16_t* x", None),
        ("float alpha", None),
        ("uint8_t n = x.shape[-2]", None),
        ("const float* x", "holds bfloat16"),
        ("const float* alpha", "not a tensor"),
        ("float x", "is a tensor"),
        ("int alpha", "cannot hold 0.1"),
        ("uint8_t n = x.numel()", "cannot hold 300"),
        ("int n = x.shape[2]", "no axis 2"),
    ],
)
def test_a_parameter_that_does_not_fit_its_argument_is_named(parameter, complaint):
    x = torch.zeros(3, 100, dtype=torch.bfloat16)
    fault = spec("float* out", parameter).c_entry.misfit((0.1, x), {"out": x.float()})
    assert complaint in fault if complaint else fault is None


def test_every_output_must_be_writable():
    with pytest.raises(ProblemError, match="without const, to the output out"):
        spec("const float* out")
    with pytest.raises(ProblemError, match="returns no tensor"):
        spec("const float* x", more='delivery = "returned"')


def test_any_jumble_is_refused_or_gives_an_entry_that_can_be_called():
    rng, entries = random.Random(14), 0
    pieces = (
        ("", "const ", "const"),
        ("int", "float", "__half", "é", ""),
        (" ", "* ", " *", "**"),
        ("x", "n", "alpha", "9"),
        ("", " = x", "=x.numel()", " = x.shape[0]", " = x.shape[]", " = "),
    )
    for _ in range(500):
        try:
            entry = spec("float* out", "".join(map(rng.choice, pieces))).c_entry
        except ProblemError:
            continue
        entries += 1
        assert None not in entry.argtypes and len(entry.argtypes) == 3
    assert entries > 20
