"""The builder and the loader of each language in `grader.core.languages`."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from grader.core.building import BuildRun
from grader.player.building.compilers import build_cpp, build_cuda, build_mojo
from grader.player.library import load_library
from grader.player.python_module import load_python
from grader.player.source import Source


@dataclass(frozen=True)
class Kind:
    build: Callable[[Source, BuildRun], None] | None
    """Runs with no GPU. Without one, the submission is loaded there, and the extensions that this builds are kept."""
    load: Callable[[Source, str | None, dict[str, Any]], ModuleType]
    """Given the name of the problem's entry, and the globals that the problem lends, it returns the module."""


KINDS = {
    "python": Kind(None, load_python),
    "cuda": Kind(build_cuda, load_library),
    "cpp": Kind(build_cpp, load_library),
    "mojo": Kind(build_mojo, load_library),
    "library": Kind(None, load_library),
}
"""A solution's JSON is missing, because only a problem's own driver can load one."""
