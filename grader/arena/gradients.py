"""A function's forward and backward pass as one call. Referee and player both make it here."""

from collections.abc import Callable
from typing import Any

import torch

from grader.arena.tree import map_tensors, tensors


def differentiable(returned: Any) -> list[torch.Tensor]:
    return [each for each in tensors(returned) if each.is_floating_point() or each.is_complex()]


def with_gradients(
    function: Callable[..., Any], arguments: Any, upstream: list[torch.Tensor], *, wanted: list[bool]
) -> dict[str, Any]:
    """`wanted` marks each tensor among the arguments. Outputs of other shapes than `upstream` get no backward pass."""
    marks = iter(wanted)
    arguments = map_tensors(arguments, lambda each: each.detach().requires_grad_(next(marks)))
    leaves = [each for each in tensors(arguments) if each.requires_grad]
    with torch.enable_grad():
        returned = function(*arguments)
    outputs = differentiable(returned)
    found: tuple[torch.Tensor | None, ...] = (None,) * len(leaves)
    if [each.shape for each in outputs] == [each.shape for each in upstream]:
        tracked = [pair for pair in zip(outputs, upstream, strict=True) if pair[0].requires_grad]
        if tracked:
            outputs, upstream = map(list, zip(*tracked, strict=True))
            with torch.autograd.set_multithreading_enabled(False):  # only this thread allocates in the arena
                found = torch.autograd.grad(outputs, leaves, upstream, materialize_grads=True)
    return {"output": map_tensors(returned, torch.Tensor.detach), "gradients": found}
