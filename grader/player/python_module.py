"""The loader of Python submissions: it finds the main module and imports it."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from grader.player.single_import import SingleImport
from grader.player.source import Complaint, Source


def load_python(source: Source, _entry: str | None, names: dict[str, Any]) -> ModuleType:
    main = _main_of(source.folder) if source.folder else source.main
    package = [str(main.parent)] if source.folder else None
    spec = importlib.util.spec_from_file_location("submission", main, submodule_search_locations=package)
    assert spec and spec.loader
    module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
    vars(module).update(names)
    if source.folder:
        (finder := SingleImport(source.folder)).install()
        finder.claim(main, "submission")
    spec.loader.exec_module(module)
    return module


def _main_of(folder: Path) -> Path:
    """A plain folder's main file, or that of the build in a kernel bundle which suits this torch."""
    builds = [folder / "build" / variant for variant in _variants()]
    for path in (folder / "submission.py", folder / "__init__.py", *(build / "__init__.py" for build in builds)):
        if path.is_file():
            return path
    for parent in (*builds, folder / "torch-ext"):
        if packages := sorted(parent.glob("*/__init__.py")):
            return packages[0]
    raise Complaint(f"The folder has no submission.py, no __init__.py, and no build/{builds[0].name} for this torch.")


def _variants() -> list[str]:
    """Build folders as Hugging Face's kernel builder names them, best first."""
    release = "".join(torch.__version__.split(".")[:2])
    system = f"{os.uname().machine}-linux"
    if not (torch.version.cuda and torch.cuda.is_available()):
        return [f"torch{release}-cxx11-cpu-{system}", "torch-cpu", "torch-universal"]
    major, minor = str(torch.version.cuda).split(".")[:2]
    exact = [f"torch{release}-cxx11-cu{major}{older}-{system}" for older in range(int(minor), -1, -1)]
    return [*exact, "torch-cuda", "torch-universal"]
