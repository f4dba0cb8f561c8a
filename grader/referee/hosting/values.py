"""Copies and comparisons of the nested values that foreign problems pass around."""

from typing import Any

import torch

from grader.arena.memory import View
from grader.arena.tree import map_tensors, tensors
from grader.errors import ProblemError
from grader.referee.compare import Rule, compare, misfit


def private_copy(tree: Any) -> Any:
    """A copy that problem code may write into. Strides and shared storage are kept."""
    storages: dict[tuple[torch.device, int], torch.UntypedStorage] = {}

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        key = (tensor.device, storage.data_ptr())
        if key not in storages:
            storages[key] = storage.clone()
        return View.of(tensor).over(storages[key]).requires_grad_(tensor.requires_grad)

    return map_tensors(tree, copy)


def plain(returned: Any) -> Any:
    """A reference's return value in the form that a submission's arrives in: no autograd, and no kinds of tuple."""
    if isinstance(returned, torch.Tensor):
        return returned.detach()
    if isinstance(returned, dict):
        return {key: plain(value) for key, value in returned.items()}
    if isinstance(returned, list | tuple):
        return (list if isinstance(returned, list) else tuple)(map(plain, returned))
    return returned


def compare_returned(name: str, got: Any, expected: Any, rule: Rule) -> str | None:
    """Like `compare`, for a tensor or a nest of them. As with `torch.allclose`, the dtypes must be equal."""
    if isinstance(expected, torch.Tensor):
        return misfit(name, got, expected.shape, expected.dtype) or compare(name, got, expected, rule)
    ours, theirs = tensors(expected), tensors(got)
    if not ours:
        raise ProblemError(f"The reference must return tensors, not {type(expected).__name__}.")
    if len(theirs) != len(ours):
        return f"{name} holds {len(theirs)} tensors, not {len(ours)}."
    faults = (compare_returned(f"{name}[{index}]", theirs[index], ours[index], rule) for index in range(len(ours)))
    return next(filter(None, faults), None)
