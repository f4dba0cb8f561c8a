"""The stand-ins, made from the installed torch's own headers. `test_ninja.py` has the way back to the whole ones."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from grader.build.toolchain import TOOLS
from grader.player.building import torch_headers
from grader.player.building.light_headers import shortcuts
from tests.compilers import needs

HEADER = "#include <torch/extension.h>\n"
WITH_TENSORS = '''
import pytest, torch
from torch.utils.cpp_extension import load_inline

mine = load_inline("mine", """
void clamp(torch::Tensor x, torch::Tensor out, std::optional<torch::Tensor> bias, at::IntArrayRef shape) {
    TORCH_CHECK(x.sizes() == shape, "another shape");
    auto zeros = torch::zeros_like(x) + at::var(x, 0).numel() - 1;
    at::where_out(out, x > 0, x, bias.value_or(zeros));
    torch::relu_(out);
}
torch::Tensor leaf(bool wanted) { return torch::ones({2}, torch::requires_grad(wanted)); }
bool is_light() {
#ifndef RECORD_FUNCTION
    return true;
#endif
    return false;
}
""", functions=["clamp", "leaf", "is_light"])
print("light:", mine.is_light())
assert torch.autograd.grad((x := mine.leaf(True)) @ x, x)[0].tolist() == [2, 2] and not mine.leaf(False).requires_grad

def relu(x, out):
    with pytest.raises(RuntimeError, match="another shape"):
        mine.clamp(x, out, None, [1, 2, 3])
    mine.clamp(x, out, None, x.shape)
'''


@pytest.fixture
def stand_ins(tmp_path):
    """Gives the folder of stand-ins for a source, or None if it gets the whole headers."""

    def write(text):
        (tmp_path / "main.cpp").write_text(text)
        return (
            tmp_path / "light/named_operators" if shortcuts([tmp_path / "main.cpp"], tmp_path, Path("light")) else None
        )

    return write


def operators(header):
    return set(re.findall(r"(?m)^#include <ATen/ops/(\w+)\.h>", header.read_text()))


def test_an_extension_builds_with_them_and_converts_its_arguments_and_errors(check):
    result = check(WITH_TENSORS)
    assert result.accepted and "light: True" in result.log, result.message


@pytest.mark.parametrize(
    ("call", "operator"),
    [
        ("torch::conv_transpose2d(x, w)", "conv_transpose2d"),
        ("relu(x)", "relu"),
        ("at::relu_(x)", "relu"),
        ("at::addmm_outf(a, b, c, 1, 1, out)", "addmm"),
        ("at::narrow_copy_symint_out(out, x, 0, a, b)", "narrow_copy"),
        ("at::_foreach_add_(xs, 1)", "_foreach_add"),
    ],
)
def test_an_operator_is_declared_only_if_some_form_of_it_is_named(stand_ins, call, operator):
    assert operator not in operators(stand_ins(HEADER) / "ATen/Functions.h")
    assert operator in operators(stand_ins(HEADER + call) / "ATen/Functions.h")


def test_every_function_of_an_operators_header_leads_to_that_header(stand_ins):
    """Else an author's function of the same name would compile here, and be ambiguous elsewhere."""
    missed, headers = set(), operators(torch_headers._INCLUDE / "ATen/Functions.h")
    for operator in headers - operators(stand_ins(HEADER) / "ATen/Functions.h"):
        text = (torch_headers._INCLUDE / f"ATen/ops/{operator}.h").read_text()
        names = set(re.findall(r"(?m)^inline [^(\n]* (?!__)(\w+)\(", text))  # C++ reserves names with __
        missed |= {name for name in names if operator not in torch_headers._operators_in(name)}
    assert len(headers) > 1000 and missed == set()


def test_native_functions_are_left_out_unless_their_namespace_is_named(stand_ins, tmp_path):
    assert not (stand_ins(HEADER + "at::native::relu(x)") / "ATen/NativeFunctions.h").exists()
    assert not operators(stand_ins(HEADER + "at::relu(x)") / "ATen/NativeFunctions.h")


@pytest.mark.parametrize(
    ("text", "light"),
    [
        ("#include <torch/types.h>", True),
        ("#include <ATen/ATen.h>\n#define N 4\n#include <ATen/cuda/CUDAContext.h>", True),
        ("#define N 4\n#include <torch/types.h>", False),
        (HEADER + "#include <torch/torch.h>", False),
        (HEADER + "torch::python::bind_module<Net>(m)", False),
        ("#include <cuda_runtime.h>", False),
    ],
)
def test_which_sources_get_them(stand_ins, text, light):
    assert bool(stand_ins(text)) is light


def test_a_torch_with_its_headers_elsewhere_builds_as_written(stand_ins, monkeypatch, tmp_path):
    monkeypatch.setattr(torch_headers, "_INCLUDE", tmp_path)
    assert stand_ins(HEADER) is None


@pytest.mark.parametrize(
    ("name", "text", "lightest"),
    [
        ("k.cu", "", "no_thrust"),
        ("k.cpp", "", "only_tensors"),
        ("k.cu", "c10::complex<float> z;", "only_tensors"),
        ("k.cu", "using namespace at;", "named_operators"),
        ("k.cu", "torch::tensor({1})", "named_operators"),
    ],
)
def test_which_are_tried_first(tmp_path, name, text, lightest):
    (tmp_path / name).write_text(HEADER + text)
    assert shortcuts([tmp_path / name], tmp_path, Path("light"))[0].flags.startswith(f"-Ilight/{lightest} ")


def compile_with_the_lightest(folder, compiler, name, named, unseen=""):
    """The stand-ins are chosen before `unseen` is added, as if it were in a header of the author's."""
    (folder / name).write_text(HEADER + named)
    shortcut = shortcuts([folder / name], folder, Path("light"))[0]
    (folder / name).write_text(HEADER + named + unseen)
    include = torch_headers._INCLUDE
    folders = (include, include / "torch/csrc/api/include", sysconfig.get_path("include"))
    searched = (word for each in folders for word in ("-isystem", each))
    command = [*compiler, "-std=c++20", *shortcut.flags.split(), *searched, name]
    return shortcut, subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_a_factory_that_was_left_out_is_not_taken_from_aten(tmp_path):
    named = "// tensor\n#include <ATen/Context.h>\n"
    unseen = "#include <ATen/ops/ones.h>\nauto a = torch::ones({1});\nauto b = torch::tensor(1);\n"
    named += "auto fine = torch::zeros({at::globalContext().hasCUDA()});\n"
    _, done = compile_with_the_lightest(tmp_path, ["c++", "-fsyntax-only"], "k.cpp", named, unseen)
    assert re.findall(r"(?m)^(\S+:\d+):\d+: error", done.stderr) == ["k.cpp:6", "k.cpp:7"], done.stderr


@needs("nvcc")
@pytest.mark.parametrize(
    ("unseen", "ending"),
    [
        ("__global__ void k(float* x) { *x = FLT_MAX; }", "same"),
        ("__device__ float y; __global__ void k(float* x) { *x = y; }", "changed"),
        ("__global__ void k(c10::complex<float>* x) { *x = std::abs(*x); }", "fails"),
    ],
)
def test_thrust_is_left_out_only_where_kernels_stay_the_same(tmp_path, unseen, ending):
    nvcc = [TOOLS["nvcc"].find(), "-arch=sm_90", "--expt-relaxed-constexpr", "-fatbin"]
    shortcut, done = compile_with_the_lightest(tmp_path, nvcc, "k.cu", "", unseen)
    assert ("fails" if done.returncode else "changed" if shortcut.changed_gpu_code else "same") == ending, done.stderr
