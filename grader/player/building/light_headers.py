"""Lighter stand-ins for `torch/extension.h`, which is most of the time that an extension takes to compile.

That header brings in torch's whole C++ front end and pybind11, and a kernel's file needs only tensors. A stand-in
includes a part of the same headers, so what compiles with it means the same. Whatever fails is built again as written.
"""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import torch

_TENSORS = """#pragma once
#include <torch/types.h>
#include <torch/cuda.h>
#include <torch/utils.h>
#include <torch/version.h>
"""
_STAND_INS = {
    # Python's own names stay taken, so that code which clashes with them fails here as it would anywhere else.
    "tensors": _TENSORS + "#include <Python.h>\nnamespace pybind11 {}\nnamespace py = pybind11;\n",
    "bindings": _TENSORS + "#include <torch/python.h>\n",
}
_HEADER = "#include <torch/extension.h>"
_NEEDS_ALL = re.compile(
    r"""
    \btorch\s*::\s*(autograd|data|detail|enumtype|fft|jit|linalg|mps|nested|nn|optim|serialize|sparse|special|xpu)\b
    | \bnamespace\s+(\w+\s*=\s*)?torch\b   # the pattern above would miss what it names
    | \#\s*include\s*"                     # and what a file of the author's own names
    | \#\s*(define|undef)\b[\s\S]*\#\s*include\s*<torch/extension\.h>   # a macro may reach into the header
    """,
    re.VERBOSE,
)
_NEEDS_BINDINGS = re.compile(r"(?i)pybind|\bpy\s*::|\bTHP")
_TORCH_SYMBOL = re.compile(r"(?m)^ +U (_Z(?:T[VIS])?NK?(?:2at|3c10|5torch)\w+)")


def stand_in_for(sources: list[Path], folder: Path) -> Path | None:
    """A folder to put first among the include paths of these sources. None if they need the whole header."""
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in sources]
    if not shutil.which("nm") or not any(_HEADER in text for text in texts) or any(map(_NEEDS_ALL.search, texts)):
        return None
    kind = "bindings" if any(map(_NEEDS_BINDINGS.search, texts)) else "tensors"
    header = folder / f"light-{kind}" / "torch" / "extension.h"
    if not header.exists():
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(_STAND_INS[kind], encoding="utf-8")
    return header.parent.parent


def lacks_definitions(library: Path) -> bool:
    """An inline function that only the whole header defines would otherwise go unnoticed until the import."""
    listing = subprocess.run(["nm", "--dynamic", "--undefined-only", library], capture_output=True, check=False).stdout
    torch_libraries = ctypes.CDLL(torch._C.__file__)
    return not all(hasattr(torch_libraries, name) for name in _TORCH_SYMBOL.findall(listing.decode(errors="replace")))
