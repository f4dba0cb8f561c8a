"""Three layers of stand-ins for torch's headers, each made from the installed ones and lighter than the one under it.

A stand-in only leaves things out, and in such a way that a use of them fails to compile or to link. So what builds
with it means the same. Each layer maps a header's name to its text.
"""

import itertools
import re
from pathlib import Path

import torch

Layer = dict[str, str]

_INCLUDE = Path(torch.__file__).parent / "include"
_TENSORS = "#pragma once\n#include <torch/types.h>\n#include <torch/version.h>\n"
_NO_BINDINGS = "#include <Python.h>\nnamespace pybind11 {}\nnamespace py = pybind11;\n"
"""Python's own names stay taken, so that code which clashes with them fails here as it would anywhere else."""
_NEEDS_BINDINGS = re.compile(r"(?i)pybind|\bpy\s*::|\bTHP")
_ALWAYS = "equal std_mean var_mean from_blob"
"""Torch's headers call the first three without including them. The last one's header has functions of other names."""
_OPERATOR_INCLUDE = re.compile(r"(?m)^#include <ATen/ops/(\w+?)(?:_ops)?\.h>\n")

_BEYOND_TENSORS = (
    *("ATen/Context.h", "ATen/NativeFunctions.h", "ATen/TensorIndexing.h", "ATen/Version.h"),
    *("ATen/core/IListRef.h", "ATen/core/ivalue.h", "ATen/core/jit_type.h", "torch/library.h"),
    *("torch/csrc/api/include/torch/detail/TensorDataContainer.h", "torch/csrc/autograd/variable.h"),
)
_SKIPPING = """#pragma once
#pragma push_macro("GRADER_ONLY_TENSORS")
#define GRADER_ONLY_TENSORS
#include_next <{}>
#pragma pop_macro("GRADER_ONLY_TENSORS")
"""
_SKIPPED = "#ifndef GRADER_ONLY_TENSORS\n#include_next <{}>\n#endif\n"
"""A header that the source includes for itself, such as `ATen/cuda/CUDAContext.h`, still gets what it asks for."""
_FACTORIES = "torch/csrc/autograd/generated/variable_factories.h"
_FACTORY = re.compile(r"(?ms)^inline at::Tensor (\w+)\(.*?^}\n")
_MAKING_A_VARIABLE = re.compile(r"(?ms)^inline \w+ (?:is_tensor_stealable|make_variable)\(.*?^}\n")
_NEW_META = re.compile(
    r"(\w+)->set_autograd_meta\(\s*std::make_unique<AutogradMeta>\(\s*\1.get\(\), requires_grad\)\);"
)
_OF_A_LIST = re.compile(r"(?ms)^inline [^\n]*ITensorListRef.*?^}\n")
_METHOD = re.compile(r"(?m)^// aten::.*\ninline .* Tensor::(\w+)\(.*\n +return at::_ops::(\w+)::call.*\n}\n")
_DECLARATION_OR_COMMENT = re.compile(r"(?m)^  \S.*\) const;$|//.*")
_FOR_THRUST = "#include <cfloat>\ntemplate <class> struct no_thrust_complex;"
"""Many kernels have `FLT_MAX` only because Thrust includes it."""


def named_operators(text: str) -> Layer:
    """Without torch's C++ front end, the operators that `text` does not name, and bindings that it does not use."""
    rest = "#include <torch/cuda.h>\n#include <torch/utils.h>\n"
    layer = {
        "torch/extension.h": _TENSORS + rest + (_bindings() if _NEEDS_BINDINGS.search(text) else _NO_BINDINGS),
        "ATen/Functions.h": _with_only(_operators_in(f"{text} {_ALWAYS}"), _read("ATen/Functions.h")),
    }
    if not re.search(r"\bnative\b", text):  # a function of `at::native` need not be named after its operator
        layer["ATen/NativeFunctions.h"] = _with_only(set(), _read("ATen/NativeFunctions.h"))
    return layer


def only_tensors(text: str) -> Layer:
    """Without autograd, the dispatcher, TorchScript's types, and the factories and methods that are not named."""
    bindings = "#include <torch/csrc/Exceptions.h>\n" if _NEEDS_BINDINGS.search(text) else _NO_BINDINGS
    return {
        "torch/extension.h": _TENSORS + bindings,
        **{name: _SKIPPING.format(name) for name in ("torch/types.h", "ATen/ATen.h")},
        **{name: _SKIPPED.format(name) for name in _BEYOND_TENSORS},
        "ATen/DeviceGuard.h": _OF_A_LIST.sub("", _read("ATen/DeviceGuard.h")),
        _FACTORIES: _named_factories(text),
        **_named_methods(text),
    }


def no_thrust() -> Layer:
    """Torch includes Thrust for complex numbers alone, whose functions now fail where they are instantiated."""
    layer = {"c10/util/complex_math.h": ""}
    for name in ("c10/util/complex.h", "torch/headeronly/util/complex.h"):
        declared = _read(name).replace("#include <thrust/complex.h>", _FOR_THRUST)
        layer[name] = declared.replace("thrust::", "no_thrust_")
    return layer


def _named_factories(text: str) -> str:
    """The others keep their names, or `torch::ones` would be `at::ones`."""
    operators = _operators_in(text) - {"tensor"}

    def if_named(factory: re.Match[str]) -> str:
        return factory[0] if factory[1] in operators else f"void {factory[1]}(struct LeftOut);\n"

    named = _FACTORY.sub(if_named, _with_only(operators, _read(_FACTORIES)))
    return _make_variable() + named.replace("autograd::make_variable", "light::make_variable")


def _make_variable() -> str:
    """All that factories need of autograd's header. A tensor that wants a gradient has the library set that up."""
    functions = "".join(_MAKING_A_VARIABLE.findall(_read("torch/csrc/autograd/variable.h"))[:2]).replace("impl::", "")
    functions = _NEW_META.sub(r"\1->set_autograd_meta(nullptr); \1->set_requires_grad(true);", functions)
    includes = "#pragma once\n#include <ATen/core/LegacyTypeDispatch.h>\n#include <ATen/core/Tensor.h>\n"
    return f"{includes}namespace torch::light {{\nusing Variable = at::Tensor;\n{functions}}}\n"


def _named_methods(text: str) -> Layer:
    """The class itself stays whole. Only definitions go."""
    body = _read("ATen/core/TensorBody.h")
    callers = _METHOD.sub("", body) + _read("ATen/TensorOperators.h") + _read("ATen/Functions.h")
    words = set(re.findall(r"\w+", f"{text} {_DECLARATION_OR_COMMENT.sub('', _with_only(set(), callers))}"))
    body = _METHOD.sub(lambda method: method[0] if method[1] in words or "__" in method[1] else "", body)
    called = " ".join(re.findall(r"_ops::(?:__i?)?(\w+)", body))
    return {
        "ATen/core/TensorBody.h": body,
        "ATen/MethodOperators.h": _with_only(_operators_in(called), _read("ATen/MethodOperators.h")),
    }


def _operators_in(text: str) -> set[str]:
    """More than are called. One header has all overloads of `add`, `add_` and `add_out`, so none can go missing."""
    names = (name.split("_")[:16] for name in set(re.findall(r"\w+", text)))  # no operator has as many parts
    return {start for parts in names for start in itertools.accumulate(parts, "{}_{}".format)}


def _with_only(operators: set[str], header: str) -> str:
    return _OPERATOR_INCLUDE.sub(lambda line: line[0] if line[1] in operators else "", header)


def _bindings() -> str:
    """All that converts arguments and errors for Python, without the part that binds a `torch::nn` module."""
    return "".join(re.findall(r"(?m)^#include <(?!torch/nn/).*\n", _read("torch/csrc/api/include/torch/python.h")))


def _read(header: str) -> str:
    return (_INCLUDE / header).read_text(encoding="utf-8")
