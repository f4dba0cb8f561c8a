"""Builds a KernelBench model. Referee and player both do it here, so that they draw the same weights."""

from types import ModuleType
from typing import Any

import torch

from grader.arena.large_draws import on_all_cores
from grader.arena.randomness import seeded
from grader.arena.tree import ORDINARY_FLOATS, exotic_kind, map_tensors

MOST_WEIGHTS = 2000
_PIECE = 1 << 22


def build(cls: Any, problem: ModuleType, setup: dict[str, Any]) -> Any:
    device, dtype = torch.device(setup["device"]), getattr(torch, setup["dtype"])
    with torch.no_grad():
        with seeded(setup["seed"]):
            arguments = [place(each, device, dtype) for each in problem.get_init_inputs()]
        with seeded(setup["seed"]), on_all_cores():
            model = cls(*arguments)
        if setup["eval"] and isinstance(model, torch.nn.Module):
            model.eval()
        held = [*model.parameters(), *model.buffers()] if isinstance(model, torch.nn.Module) else []
        if any(each.dtype not in ORDINARY_FLOATS for each in held if each.is_floating_point() or each.is_complex()):
            return model._apply(lambda each: place(each, device, dtype))  # `to` would cast those too
        return model.to(device=device, dtype=dtype)


def place(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    """Moves every tensor in `value`, and casts those of an ordinary floating type."""
    return map_tensors(value, lambda each: each.to(device, dtype if each.dtype in ORDINARY_FLOATS else each.dtype))


def weight_sums(model: torch.nn.Module) -> list[tuple[str, int, float]]:
    """Each parameter's name, size and sum, in the order of their making. A sum is the same in any layout."""
    named = [(name, each.detach()) for name, each in model.named_parameters()]
    return [
        (name[:200], each.numel(), sum(part.sum(dtype=torch.float64).item() for part in each.flatten().split(_PIECE)))
        for name, each in named[:MOST_WEIGHTS]
        if each.dtype in ORDINARY_FLOATS and not exotic_kind(each)
    ]
