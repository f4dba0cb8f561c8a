"""What the clerk tells a sandbox about building and loading a submission, and what a build gives back."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from grader.core.c_entry import CEntry

BUILT = "_built"
"""The folder that holds a build's product: in the sandbox's working folder, and in a prebuilt Python submission."""
EXTENSIONS = "extensions"
"""The folder in a product that holds extensions, each under the digests of its key and its inputs."""
FAILED = ".errors"
"""The suffix of the file that stands for an extension which did not compile, and holds the compiler's errors."""
SPARE = "_spare"
"""The folder that offers a build the extensions of the same user's last product. It takes those that it needs."""
REQUEST = "_request"
"""The file that gives a build what a player asked for. Only the two sandboxes ever parse it."""
MAX_REQUEST_BYTES = 64 << 20
FINDINGS = "_findings.json"
"""The file that tells a player's profiler what the compilers said."""
LISTINGS = "_listings"
"""The folder in which a build leaves PTX and SASS, for people to read."""
CPU = "cpu"
"""The architecture of a build that has no GPU code. Any other is like sm_90."""
USUAL_GPU = "sm_90"
"""What GPU code is compiled for where there is no card to ask."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a submission is loaded."""

    language: str = "python"
    by_driver: bool = False
    """The problem's driver loads it, and not its language's own loader."""
    c_entry: CEntry | None = None
    arch: str = CPU
    cache_bytes: int = 0
    """The size of the largest compile cache that is worth saving."""


@dataclass(frozen=True, kw_only=True)
class BuildRun:
    """One run of the build sandbox."""

    seconds: float
    spent: float = 0.0
    """How many of those seconds earlier builds of this grading took."""
    compiler: str = ""
    """Its path, for a language that is compiled."""
    flags: tuple[str, ...] = ()
    portable: bool = False
    """The product will run on another machine, so it may rely neither on this CPU nor on this machine's libraries."""
    listings: bool = False
    call: str = ""
    """The JSON of one call's arguments, without values. A Python file is called so, to compile its Triton kernels."""
    every_kernel: bool = True
    """Also those of all an autotuner's configurations."""


@dataclass(frozen=True, kw_only=True)
class Product:
    """It comes from a sandbox. Its files are only ever run in another sandbox."""

    files: dict[str, bytes] = field(default_factory=dict)
    ending: Literal["finished", "needs_gpu", "raised", "compile_error", "triton_error", "killed", "calling"] = (
        "needs_gpu"
    )
    """Importing a Python file may also end where it first uses the GPU, or with an exception of another kind.

    `killed` says that a compiler was killed from outside, which is believed only where no submitted code has run.
    `calling` is left by a process that died in `BuildRun.call`.
    """
    error: str = ""
    findings: bytes = b""
    """The JSON of `Findings`."""
    listings: dict[str, bytes] = field(default_factory=dict)
    host_headers: str = ""
    """One on each line. It is believed only where no submitted code has run."""
    host_stamp: str = ""
    """The clerk's `stamp` of those, when it kept the product."""


def with_own_features(arch: str) -> str:
    """From sm_90 on, instructions such as wgmma and tcgen05 need the architecture's name to end in "a"."""
    return f"{arch}a" if (number := arch.removeprefix("sm_")).isdigit() and int(number) >= 90 else arch


def stamp(paths: Iterable[str]) -> str:
    """A digest that changes when one of these files is edited, replaced or removed."""
    facts: list[tuple[int, int] | None] = []
    for path in paths:
        try:
            status = os.stat(path)
            facts.append((status.st_size, status.st_mtime_ns))
        except (OSError, ValueError):
            facts.append(None)
    return hashlib.sha256(repr(facts).encode()).hexdigest()
