"""Builds a submission's `ModelNew` as KernelBench does: on the CPU, from the seed that made the reference's weights."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch


def build(cls: Any, problem: ModuleType, setup: dict[str, Any]) -> Any:
    """The referee builds the reference with this too, so that both draw the same weights."""
    device, dtype = torch.device(setup["device"]), getattr(torch, setup["dtype"])
    with torch.no_grad():
        torch.manual_seed(setup["seed"])
        arguments = [place(each, device, dtype) for each in problem.get_init_inputs()]
        torch.manual_seed(setup["seed"])
        return cls(*arguments).to(device=device, dtype=dtype)


def place(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.to(device=device, dtype=dtype if value.is_floating_point() else value.dtype)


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
