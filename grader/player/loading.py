"""Loads the submission with its language's loader, or the driver's, and gets the function to call."""

import os
import pkgutil
import sys
import types
from pathlib import Path
from typing import Any

from grader.arena.randomness import IMPORT_SEED, seeded
from grader.player.languages import KINDS
from grader.player.source import Complaint as Complaint
from grader.player.source import Source
from grader.wire.orders import Load


class Loaded:
    """The working folder must hold the files that the clerk staged."""

    def __init__(self, order: Load) -> None:
        self.entry, self.signature = order.entry, order.signature
        self.source = Source(order.name, order.plan, Path.cwd())
        self._module: types.ModuleType | None = None
        # Before the submission, whose own modules may take the names of those that the driver imports.
        self.driver = None if order.driver is None else _load_driver(order.driver)

    @property
    def python_file(self) -> Path | None:
        """The file that the module was imported from, or None if it was not made so."""
        is_python = self.source.plan.language == "python" and not self.source.plan.by_driver
        return Path(str(self._module.__file__)) if self._module and is_python else None

    def load(self) -> None:
        source = self.source
        if source.folder:
            sys.path.insert(0, str(source.folder))
            os.chdir(source.folder)
        _forget_clashing_modules(source.root, Path.cwd())
        os.environ["GRADER_ARCH"] = source.plan.arch
        names = self.driver.names() if self.driver and hasattr(self.driver, "names") else {}
        with seeded(IMPORT_SEED):
            if self.driver and source.plan.by_driver:
                self._module = self.driver.load(source.folder or source.main)
            else:
                self._module = KINDS[source.plan.language].load(source, self.entry, names)
        if self.entry and not callable(getattr(self._module, self.entry, None)):
            raise Complaint(self._lacks(self.entry, names))

    def bind(self, setup: Any) -> Any:
        module = self._module
        return self.driver.bind(module, setup) if self.driver else getattr(module, self.entry or "")

    def _lacks(self, entry: str, names: dict[str, Any]) -> str:
        text = f"{self.source.name} does not define {entry}. This problem needs:\n\n    {self.signature}"
        if entry == "ModelNew" and getattr(self._module, "Model", None) is not names.get("Model"):
            text += "\n\nHint: It has a class named Model, which is the reference's name. Rename it to ModelNew."
        return text


def _load_driver(source: str) -> types.ModuleType:
    module = sys.modules["_driver"] = types.ModuleType("_driver")
    exec(compile(source, "<driver>", "exec"), vars(module))
    return module


def _forget_clashing_modules(*folders: Path) -> None:
    """Forget the grader's own imports, such as `sandbox` or `cuda`, where the submission has a module of that name."""
    own = {module.name for module in pkgutil.iter_modules(map(str, folders))} - sys.stdlib_module_names - {"torch"}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]
