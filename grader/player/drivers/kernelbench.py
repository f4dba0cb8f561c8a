"""Builds a submission's `ModelNew` as KernelBench does: on the CPU, from the seed that made the reference's weights."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from grader.arena.models import build


def bind(module: ModuleType, setup: dict[str, Any]) -> Callable[..., Any]:
    problem = importlib.import_module(setup["module"])
    for name, value in vars(problem).items():  # KernelBench runs a submission in the problem's namespace.
        if not name.startswith("__"):
            vars(module).setdefault(name, value)
    model = build(module.ModelNew, problem, setup)

    def forward(*inputs: Any) -> Any:
        with torch.no_grad():
            return model(*inputs)

    return forward
