"""Copies and comparisons of the nested values that foreign problems pass around."""

from collections.abc import Iterator
from typing import Any

import numpy
import torch

from grader.arena.memory import View
from grader.arena.tree import map_tensors, marked, marks
from grader.referee.compare import Rule, compare, misfit
from grader.referee.outcome import Outcome, combined


def private_copy(tree: Any) -> Any:
    """A copy that problem code may write into. Strides and shared storage are kept."""
    storages: dict[tuple[torch.device, int], torch.UntypedStorage] = {}

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        key = (tensor.device, storage.data_ptr())
        if key not in storages:
            storages[key] = storage.clone()
        return marked(View.of(tensor).over(storages[key]), marks(tensor))

    return map_tensors(tree, copy)


def plain(returned: Any) -> Any:
    """A reference's return value in the form that a submission's arrives in: no autograd, and no kinds of tuple."""
    if isinstance(returned, torch.Tensor):
        return returned.detach()
    if isinstance(returned, numpy.generic):
        return returned.item()
    if isinstance(returned, dict):
        return {key: plain(value) for key, value in returned.items()}
    if isinstance(returned, list | tuple):
        return (list if isinstance(returned, list) else tuple)(map(plain, returned))
    return returned


def compare_returned(name: str, got: Any, expected: Any, rule: Rule) -> Outcome:
    """Like `compare`, for a nest of tensors and plain values. As with `torch.allclose`, the dtypes must be equal.

    Integers and booleans, in tensors or not, get no tolerance.
    """
    return combined(compare_leaf(*each, rule) for each in paired(name, got, expected))


def paired(name: str, got: Any, expected: Any) -> Iterator[tuple[str, Any, Any]]:
    """What stands in the same place of two nests, with its name. Parts whose keys or lengths differ are not opened."""
    if isinstance(expected, dict) and isinstance(got, dict) and got.keys() == expected.keys():
        for key in expected:
            yield from paired(f"{name}[{key!r}]", got[key], expected[key])
    elif isinstance(expected, tuple | list) and isinstance(got, tuple | list) and len(got) == len(expected):
        for index in range(len(expected)):
            yield from paired(f"{name}[{index}]", got[index], expected[index])
    else:
        yield name, got, expected


def compare_leaf(name: str, got: Any, expected: Any, rule: Rule) -> Outcome:
    """For one pair that `paired` gave."""
    if type(expected) is float and type(got) in (float, int):
        got, expected = (torch.tensor(each, dtype=torch.float64) for each in (got, expected))
    if isinstance(expected, torch.Tensor):
        if fault := misfit(name, got, expected.shape, expected.dtype):
            return Outcome(fault)
        inexact = expected.is_floating_point() or expected.is_complex()
        return compare(name, got, expected, rule if inexact else Rule("value"))
    if type(got) is type(expected) and not isinstance(expected, dict | tuple | list) and got == expected:
        return Outcome()
    return Outcome(f"{name} is {_sketch(got)}, not {_sketch(expected)}.")


def _sketch(value: Any) -> str:
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)!r:.200}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return "a tensor" if isinstance(value, torch.Tensor) else f"{value!r:.60}"
