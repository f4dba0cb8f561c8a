"""Builds a submission's `ModelNew` as KernelBench does: on the CPU, from the seed that made the reference's weights."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from grader.arena.models import build, weight_sums
from grader.arena.randomness import IMPORT_SEED, seeded
from grader.arena.tree import map_tensors

_model: Any = None


def _problem() -> ModuleType:
    with seeded(IMPORT_SEED):
        return importlib.import_module("kernelbench_problem")


def names() -> dict[str, Any]:
    """The globals that a submission starts with: KernelBench runs it in the problem's namespace."""
    return {name: value for name, value in vars(_problem()).items() if not name.startswith("__")}


def bind(module: ModuleType, setup: dict[str, Any]) -> Callable[..., Any]:
    global _model
    for name, value in names().items():
        vars(module).setdefault(name, value)
    _model = None  # free the last case's first
    _model = model = build(module.ModelNew, _problem(), setup)

    def forward(*inputs: Any) -> Any:
        if setup["keeps_inputs"]:  # the next call's would overwrite them
            inputs = map_tensors(inputs, torch.clone)
        with torch.no_grad():
            return model(*inputs)

    return forward


def explain() -> Any:
    return weight_sums(_model) if isinstance(_model, torch.nn.Module) else []
