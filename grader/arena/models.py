"""Builds a KernelBench model. Referee and player both do it here, so that they draw the same weights."""

from types import ModuleType
from typing import Any

import torch


def build(cls: Any, problem: ModuleType, setup: dict[str, Any]) -> Any:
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
