"""Reads the player's account of what a call returned, and believes nothing in it until it is checked."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from grader.arena.memory import HEAP, View
from grader.arena.tree import MAX_RETURNED, NUMBERS, dtype_name
from grader.core.result import Verdict
from grader.referee.stop import Stop, WrongAnswer

MAX_DEPTH, MAX_DIMENSIONS = 8, 16
_DTYPES = {str(each)[6:] for each in vars(torch).values() if isinstance(each, torch.dtype)}
_DTYPES -= {name for name in _DTYPES if name.startswith(("q", "bits"))}
_NUMBER_DTYPES = set(map(dtype_name, NUMBERS.values()))


@dataclass(frozen=True)
class Landing:
    """Where one returned tensor lies in the arena."""

    at: int
    view: View


@dataclass(frozen=True)
class _Leaf:
    index: int
    is_number: bool


@dataclass(frozen=True)
class Returned:
    shape: Any
    """The returned value, with a `_Leaf` for each tensor and plain number."""
    places: tuple[Landing, ...]

    def fill(self, tensors: list[torch.Tensor]) -> Any:
        return _filled(self.shape, tensors)


def _filled(node: Any, tensors: list[torch.Tensor]) -> Any:
    """Not a closure: one that calls itself is a cycle, which would keep each round's tensors until a collection."""
    if isinstance(node, dict):
        return {key: _filled(value, tensors) for key, value in node.items()}
    if isinstance(node, tuple | list):
        return type(node)(_filled(each, tensors) for each in node)
    if isinstance(node, _Leaf):
        return tensors[node.index].item() if node.is_number else tensors[node.index]
    return node


def read_returned(description: Any, arena_bytes: int, most_bytes: int) -> Returned:
    """`most_bytes` bounds all the tensors together, both as they lie and as the checker would see them."""
    places: list[Landing] = []

    def read(node: Any, depth: int) -> Any:
        match node:
            case None | str():
                return node
            case [kind, _] if depth > MAX_DEPTH or (len(places) >= MAX_RETURNED and kind in ("tensor", "number")):
                raise WrongAnswer(
                    f"The call may return at most {MAX_RETURNED} tensors and numbers, nested {MAX_DEPTH} deep."
                )
            case ["tensor" | "number" as kind, body]:
                places.append(place := _place(body, arena_bytes))
                if kind == "tensor" or (not place.view.shape and place.view.dtype in _NUMBER_DTYPES):
                    return _Leaf(len(places) - 1, is_number=kind == "number")
            case ["tuple" | "list" as kind, [*items]]:
                return (tuple if kind == "tuple" else list)(read(item, depth + 1) for item in items)
            case ["dict", [*pairs]] if all(map(_is_named, pairs)):
                return {key: read(value, depth + 1) for key, value in pairs}
        raise WrongAnswer("The call must return tensors, numbers or strings: alone, or in tuples, lists and dicts.")

    shape = read(description, 0)
    size = sum(max(each.view.extent(), _dense_bytes(each.view)) for each in places)
    if size > most_bytes:
        raise WrongAnswer(f"The call returned {size} bytes, far more than the reference does.")
    return Returned(shape, tuple(places))


def _is_named(pair: Any) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str | int)


def _dense_bytes(view: View) -> int:
    """An empty dimension counts as one, so that it cannot excuse huge others."""
    return int(math.prod(max(size, 1) for size in view.shape) * getattr(torch, view.dtype).itemsize)


def _empty(dtype: str, shape: list[int]) -> View:
    return View(dtype, tuple(shape), (0,) * len(shape))


def _place(body: Any, arena_bytes: int) -> Landing:
    match body:
        case [at, {"dtype": str(dtype), "shape": [*shape], "stride": [*stride]}] if (
            dtype in _DTYPES
            and len(shape) == len(stride) <= MAX_DIMENSIONS
            and all(type(number) is int and 0 <= number < 1 << 48 for number in (at, *shape, *stride))
        ):
            # The referee's copies start on a 16-byte boundary, or they would be slow enough to hide an intruder.
            offset, odd = divmod(at % 16, getattr(torch, dtype).itemsize)
            view = View(dtype, tuple(shape), tuple(stride), offset) if all(shape) else _empty(dtype, shape)
            if not odd and HEAP <= at - at % 16 <= arena_bytes - view.extent():
                return Landing(at - at % 16, view)
    raise Stop(Verdict.RULE_VIOLATION, "The submission's process gave a false account of where its output lies.")
