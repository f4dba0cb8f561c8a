"""Chooses stand-ins for torch's headers, which are most of the time that an extension takes to compile.

`torch/extension.h` brings in torch's whole C++ front end, pybind11 and a header for each of some 1,300 operators. A
kernel's file needs tensors, and the few operators that it names. The source's text only says which stand-ins are worth
a try. Whatever fails with them is built again with more, and at last as written.

From the lightest, they leave out Thrust; then autograd, the dispatcher and the methods that are not named; then the
front end and the other operators. Thrust's variables take places in the GPU's table of addresses, so code that has such
a table is compiled again with it. One difference remains: a source whose names clash with a header that was left out
compiles here, and not elsewhere.
"""

import contextlib
import ctypes
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from grader.player.building import torch_headers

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
_NEEDS_MORE_THAN_TENSORS = re.compile(
    r"""
    \bnamespace\s+(at|c10|std)\b | \b(D?CHECK|[DV]?LOG)\s*\(   # its own names could clash with those that are left out
    | ::\s*(tensor|cat|indexing|native)\b | GradGuard | TORCH_LIBRARY | \#\s*include\s*<torch/(?!extension|types)
    """,
    re.VERBOSE,
)
_NEEDS_THRUST = re.compile(
    r"""
    [cC]omplex(?!ity) | COMPLEX | (?i:thrust|cccl|\bcub[/:_]) | <cuda/ | __nv_fp[468] | cooperative_groups
    | \b(printf|assert|(sin|cos|tan|sincos)f?)\s*\( | curand | __device__[\w\s]+[;=\[]   # GPU variables
    """,
    re.VERBOSE,
)
_TORCH_SYMBOL = re.compile(r"(?m)^ +U (_Z(?:T[VIS])?NK?(?:2at|3c10|5torch)\w+)")


@dataclass(frozen=True)
class Shortcut:
    flags: str
    cubins: Path | None = None
    """Where nvcc leaves them, if Thrust is left out."""

    @property
    def changed_gpu_code(self) -> bool:
        """Thrust's variables take places in a table of addresses, so a kernel that reads it would differ."""
        if not self.cubins:
            return False
        cubins = [path.read_bytes() for path in self.cubins.glob("*.cubin")]
        return not cubins or any(b".nv.constant4" in cubin for cubin in cubins)


def shortcuts(sources: list[Path], folder: Path, place: Path) -> list[Shortcut]:
    """Writes stand-ins for these sources at `place`, which is relative to the `folder` that the compiler runs in.

    The lightest comes first. There are none if the sources need the whole headers.
    """
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in sources]
    text = "\n".join(texts)
    if not shutil.which("nm") or not re.search(_HEAVY_INCLUDE, text) or any(map(_NEEDS_ALL.search, texts)):
        return []
    found: list[Shortcut] = []
    flags = "-DAT_PER_OPERATOR_HEADERS"  # with this, torch's other headers include what they call
    with contextlib.suppress(FileNotFoundError):  # a release of torch that keeps its headers elsewhere
        for name, layer in _layers(text, for_nvcc=sources[0].suffix == ".cu"):
            for header, content in layer.items():
                (folder / place / name / header).parent.mkdir(parents=True, exist_ok=True)
                (folder / place / name / header).write_text(content, encoding="utf-8")
            flags = f"-I{place / name} {flags}"
            if name == "no_thrust":
                found.insert(0, Shortcut(f"{flags} --keep --keep-dir {place}", folder / place))
            else:
                found.insert(0, Shortcut(flags))
    return found


def _layers(text: str, *, for_nvcc: bool) -> Iterator[tuple[str, torch_headers.Layer]]:
    yield "named_operators", torch_headers.named_operators(text)
    if not _NEEDS_MORE_THAN_TENSORS.search(text):
        yield "only_tensors", torch_headers.only_tensors(text)
        if for_nvcc and not _NEEDS_THRUST.search(text):
            yield "no_thrust", torch_headers.no_thrust()


def lacks_definitions(library: Path) -> bool:
    """An inline function that only the whole header defines would otherwise go unnoticed until the import."""
    listing = subprocess.run(["nm", "--dynamic", "--undefined-only", library], capture_output=True, check=False).stdout
    torch_libraries = ctypes.CDLL(torch._C.__file__)
    return not all(hasattr(torch_libraries, name) for name in _TORCH_SYMBOL.findall(listing.decode(errors="replace")))
