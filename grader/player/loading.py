"""Finds the submission's main module, imports it, and gets the function to call."""

import importlib.util
import os
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any

import torch

from grader.wire.orders import Load


class Complaint(Exception):
    """A mistake that the harness itself noticed. It is shown without a traceback."""

    cause = "error"


class Loaded:
    def __init__(self, order: Load) -> None:
        self.name, self.entry, self.signature = order.name, order.entry, order.signature
        self.root = Path.cwd()
        self.main = self.root / "submission.py"
        self._module: types.ModuleType | None = None
        # Before the submission, whose own modules may take the names of those that the driver imports.
        self.driver = None if order.driver is None else _load_driver(order.driver)

    def load(self) -> None:
        if (self.root / "submission").is_dir():
            self.main = _main_of(self.root / "submission")
            sys.path.insert(0, str(self.root / "submission"))
            os.chdir(self.root / "submission")
        _forget_clashing_modules(self.root, Path.cwd())
        package = [str(self.main.parent)] if self.main.parent != self.root else None
        spec = importlib.util.spec_from_file_location("submission", self.main, submodule_search_locations=package)
        assert spec and spec.loader
        self._module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)
        if self.entry and not callable(getattr(self._module, self.entry, None)):
            raise Complaint(f"{self.name} does not define {self.entry}. This problem needs:\n\n    {self.signature}")

    def bind(self, setup: Any) -> Any:
        module = self._module
        return self.driver.bind(module, setup) if self.driver else getattr(module, self.entry or "")


def _load_driver(source: str) -> types.ModuleType:
    module = sys.modules["_driver"] = types.ModuleType("_driver")
    exec(compile(source, "<driver>", "exec"), vars(module))
    return module


def _forget_clashing_modules(*folders: Path) -> None:
    """Forget the grader's own imports, such as `sandbox` or `cuda`, where the submission has a module of that name."""
    own = {module.name for module in pkgutil.iter_modules(map(str, folders))} - sys.stdlib_module_names - {"torch"}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]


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
    if not torch.cuda.is_initialized():
        return [f"torch{release}-cxx11-cpu-{system}", "torch-cpu", "torch-universal"]
    major, minor = str(torch.version.cuda).split(".")[:2]
    exact = [f"torch{release}-cxx11-cu{major}{older}-{system}" for older in range(int(minor), -1, -1)]
    return [*exact, "torch-cuda", "torch-universal"]
