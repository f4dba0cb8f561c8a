"""Lighter stand-ins for torch's headers, which are most of the time that an extension takes to compile.

`torch/extension.h` brings in torch's whole C++ front end, pybind11 and a header for each of some 1,300 operators. A
kernel's file needs tensors, and the few operators that it names. A stand-in includes a part of the same headers, so
what compiles with it means the same. Whatever fails is built again as written.
"""

import ctypes
import itertools
import re
import shutil
import subprocess
from pathlib import Path

import torch

_INCLUDE = Path(torch.__file__).parent / "include"
_TENSORS = """#pragma once
#include <torch/types.h>
#include <torch/cuda.h>
#include <torch/utils.h>
#include <torch/version.h>
"""
_NO_BINDINGS = "#include <Python.h>\nnamespace pybind11 {}\nnamespace py = pybind11;\n"
"""Python's own names stay taken, so that code which clashes with them fails here as it would anywhere else."""
_ALWAYS = "equal std_mean var_mean from_blob"
"""Torch's headers call the first three without including them. The last one's header has functions of other names."""
_HEAVY_INCLUDE = r"\#\s*include\s*<(?:torch/extension|torch/types|ATen/ATen)\.h>"
_NEEDS_ALL = re.compile(
    rf"""
    \btorch\s*::\s*(autograd|data|detail|enumtype|fft|jit|linalg|mps|nested|nn|optim|python|serialize|sparse|special|xpu)\b
    | \bnamespace\s+(\w+\s*=\s*)?torch\b   # the pattern above would miss what it names
    | \#\s*include\s*"                     # and what a file of the author's own names
    | \#\s*include\s*<torch/(all|torch|script|nn|python)\b   # these call operators that the source does not name
    | \A(?>[\s\S]*?\#\s*(define|undef)\b)[\s\S]*{_HEAVY_INCLUDE}   # the first macro may reach into the header
    """,
    re.VERBOSE,
)
_NEEDS_BINDINGS = re.compile(r"(?i)pybind|\bpy\s*::|\bTHP")
_OPERATOR_INCLUDE = re.compile(r"(?m)^#include <ATen/ops/(\w+)\.h>\n")
_TORCH_SYMBOL = re.compile(r"(?m)^ +U (_Z(?:T[VIS])?NK?(?:2at|3c10|5torch)\w+)")


def light_flags(sources: list[Path], folder: Path, place: Path) -> str | None:
    """Writes stand-ins for these sources at `place`, which is relative to the `folder` that the compiler runs in.

    Gives the flags that use them, or None if the sources need the whole headers.
    """
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in sources]
    text = "\n".join(texts)
    if not shutil.which("nm") or not re.search(_HEAVY_INCLUDE, text) or any(map(_NEEDS_ALL.search, texts)):
        return None
    try:
        stand_ins = _stand_ins(text)
    except FileNotFoundError:  # a release of torch that keeps its headers elsewhere
        return None
    for name, header in stand_ins.items():
        (folder / place / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / place / name).write_text(header, encoding="utf-8")
    return f"-I{place} -DAT_PER_OPERATOR_HEADERS"  # with this, torch's other headers include what they call


def _stand_ins(text: str) -> dict[str, str]:
    stand_ins = {
        "torch/extension.h": _TENSORS + (_bindings() if _NEEDS_BINDINGS.search(text) else _NO_BINDINGS),
        "ATen/Functions.h": _with_only(_operators_in(f"{text} {_ALWAYS}"), "ATen/Functions.h"),
    }
    if not re.search(r"\bnative\b", text):  # a function of `at::native` need not be named after its operator
        stand_ins["ATen/NativeFunctions.h"] = _with_only(set(), "ATen/NativeFunctions.h")
    return stand_ins


def _operators_in(text: str) -> set[str]:
    """More than are called. One header has all overloads of `add`, `add_` and `add_out`, so none can go missing."""
    names = (name.split("_")[:16] for name in set(re.findall(r"\w+", text)))  # no operator has as many parts
    return {start for parts in names for start in itertools.accumulate(parts, "{}_{}".format)}


def _with_only(operators: set[str], header: str) -> str:
    whole = (_INCLUDE / header).read_text(encoding="utf-8")
    return _OPERATOR_INCLUDE.sub(lambda line: line[0] if line[1] in operators else "", whole)


def _bindings() -> str:
    """All that converts arguments and errors for Python, without the part that binds a `torch::nn` module."""
    whole = (_INCLUDE / "torch/csrc/api/include/torch/python.h").read_text(encoding="utf-8")
    return "".join(re.findall(r"(?m)^#include <(?!torch/nn/).*\n", whole))


def lacks_definitions(library: Path) -> bool:
    """An inline function that only the whole header defines would otherwise go unnoticed until the import."""
    listing = subprocess.run(["nm", "--dynamic", "--undefined-only", library], capture_output=True, check=False).stdout
    torch_libraries = ctypes.CDLL(torch._C.__file__)
    return not all(hasattr(torch_libraries, name) for name in _TORCH_SYMBOL.findall(listing.decode(errors="replace")))
