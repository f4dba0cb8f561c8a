"""The stand-ins, made from the installed torch's own headers. `test_ninja.py` has the way back to the whole ones."""

import re
from pathlib import Path

import pytest

from grader.player.building import light_headers
from grader.player.building.light_headers import light_flags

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
bool is_light() {
#ifdef AT_PER_OPERATOR_HEADERS
    return true;
#endif
    return false;
}
""", functions=["clamp", "is_light"])
print("light:", mine.is_light())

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
        return light_flags([tmp_path / "main.cpp"], tmp_path, Path("light")) and tmp_path / "light"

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
    missed, headers = set(), operators(light_headers._INCLUDE / "ATen/Functions.h")
    for operator in headers - operators(stand_ins(HEADER) / "ATen/Functions.h"):
        text = (light_headers._INCLUDE / f"ATen/ops/{operator}.h").read_text()
        names = set(re.findall(r"(?m)^inline [^(\n]* (?!__)(\w+)\(", text))  # C++ reserves names with __
        missed |= {name for name in names if operator not in light_headers._operators_in(name)}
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
    monkeypatch.setattr(light_headers, "_INCLUDE", tmp_path)
    assert stand_ins(HEADER) is None
