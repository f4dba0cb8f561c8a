"""A task that imports its reference, and tells after a wrong answer if that import cannot be repeated."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import numpy
import torch

from grader.arena.tree import ORDINARY_FLOATS, exotic_kind
from grader.core.problem import Problem
from grader.errors import ProblemError
from grader.referee.hosting.modules import HostedModules
from grader.referee.task import Call, Doing, Task, unwatched


def _values(module: ModuleType) -> str:
    """The module's numbers, and the first few of each of its arrays, as text."""
    found: list[object] = []
    for value in vars(module).values():
        if isinstance(value, int | float):
            found.append(value)
        elif isinstance(value, numpy.ndarray) and value.dtype.kind in "iuf":
            found.append(value.flat[:16].tolist())
        elif isinstance(value, torch.Tensor) and not (exotic_kind(value) or value.is_meta):
            readable = value.dtype in (*ORDINARY_FLOATS, torch.int32, torch.int64)
            found.append(value.flatten()[:16].tolist() if readable else None)
    return str(found)


class ImportingTask(Task):
    """A task whose reference lies in one module, which submissions import or copy."""

    MODULE: ClassVar[str]

    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self._modules = HostedModules(problem.support, problem.settings["origins"], device)
        self._module = self._modules.load(self.MODULE)
        self._imported = _values(self._module)

    def explain(self, call: Call, ask_the_driver: Callable[[], Any]) -> str | None:
        try:
            again = type(self)(self.problem, self.device)
        except Exception:  # an import that registers an operator, say, works only once
            return None
        if again._imported != self._imported and self.check(call, again.reference(call)):
            raise ProblemError(
                "The problem draws other values each time it is imported, from a source that no seed reaches, "
                "so no submission can have the same ones."
            )
        return None
