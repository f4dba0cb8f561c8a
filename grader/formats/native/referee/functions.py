"""Loads problem.py, and calls its functions with the arguments that they ask for by name."""

import inspect
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from grader.errors import ProblemError
from grader.formats.native.describe import CODE_FILE
from grader.formats.sources import read_text

_MODULE = "grader_problem"


class Function:
    def __init__(self, name: str, function: Any) -> None:
        if not callable(function):
            raise ProblemError(f"{CODE_FILE} must define the function {name}().")
        self.name, self._function = name, function
        parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        self.wants = {each.name for each in named}
        self._needs = {each.name for each in named if each.default is each.empty}
        self._takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)

    def __call__(self, offered: Mapping[str, Any]) -> Any:
        if missing := self._needs - offered.keys():
            choices = ", ".join(offered) or "nothing"
            raise ProblemError(f"{CODE_FILE}: {self.name}() asks for {min(missing)!r}, but can have only {choices}.")
        return self._function(**{name: offered[name] for name in offered if self._takes_all or name in self.wants})


class Functions:
    """The functions of a problem.py. Those that are optional may be None."""

    def __init__(self, folder: Path) -> None:
        path = folder / CODE_FILE
        module = sys.modules[_MODULE] = types.ModuleType(_MODULE)  # dataclasses look their module up
        module.__file__ = str(path)
        sys.dont_write_bytecode = True
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        exec(compile(read_text(path), path, "exec", dont_inherit=True), vars(module))

        def optional(name: str) -> Function | None:
            return Function(name, getattr(module, name)) if hasattr(module, name) else None

        self.generate = Function("generate", getattr(module, "generate", None))
        self.reference = Function("reference", getattr(module, "reference", None))
        self.constants = optional("constants")
        self.check = optional("check")
        self.tolerance = optional("tolerance")
        self.work = optional("work")
