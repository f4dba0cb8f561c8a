"""Nested arguments: finding their tensors, and writing their structure as JSON for the player."""

import copy
import dataclasses
import importlib
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy
import torch

_ATOMS: dict[str, Any] = {"int": int, "float": float, "complex": complex, "device": torch.device}
_SEQUENCES: dict[str, Any] = {"Size": torch.Size, "tuple": tuple, "list": list}


def _fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def map_tensors(tree: Any, change: Callable[[torch.Tensor], Any]) -> Any:
    """A copy of `tree` with `change` applied to each tensor, in order."""
    if isinstance(tree, torch.Tensor):
        return change(tree)
    if isinstance(tree, dict):
        return {key: map_tensors(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [map_tensors(item, change) for item in tree]
    if isinstance(tree, tuple) and not isinstance(tree, torch.Size):
        return getattr(tree, "_make", tuple)(map_tensors(item, change) for item in tree)
    if (fields := _fields(tree)) is not None:
        return _fill(copy.copy(tree), map_tensors(fields, change))
    return tree


def tensors(tree: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    map_tensors(tree, found.append)
    return found


def _fill(instance: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def encode(tree: Any, describe: Callable[[torch.Tensor], Any]) -> Any:
    """Raises TypeError for a value that cannot cross."""
    if isinstance(tree, numpy.generic):
        tree = tree.item()
    if tree is None or isinstance(tree, bool | str):
        return tree
    if isinstance(tree, torch.Tensor):
        return ["tensor", describe(tree)]
    if isinstance(tree, torch.dtype):
        return ["dtype", dtype_name(tree)]
    for name, kind in _ATOMS.items():  # as text: JSON has no NaN and no long integers
        if isinstance(tree, kind):
            return [name, str(kind(tree))]
    if isinstance(tree, dict):
        return ["dict", [[encode(key, describe), encode(value, describe)] for key, value in tree.items()]]
    if isinstance(tree, tuple) and hasattr(tree, "_asdict"):
        return ["namedtuple", encode(tree._asdict(), describe)]
    for name, kind in _SEQUENCES.items():
        if isinstance(tree, kind):
            return [name, [encode(item, describe) for item in tree]]
    if (fields := _fields(tree)) is not None:
        return ["dataclass", [type(tree).__module__, type(tree).__name__, encode(fields, describe)]]
    raise TypeError(f"a {type(tree).__name__} cannot be passed between processes")


def decode(node: Any, make: Callable[[Any], Any]) -> Any:
    """The inverse of `encode`. It imports modules by name, so it is only for what the referee sent."""
    if not isinstance(node, list):
        return node
    kind, body = node
    if kind == "tensor":
        return make(body)
    if kind == "dtype":
        return getattr(torch, body)
    if kind in _ATOMS:
        return _ATOMS[kind](body)
    if kind in _SEQUENCES:
        return _SEQUENCES[kind]([decode(item, make) for item in body])
    if kind == "dict":
        return {decode(key, make): decode(value, make) for key, value in body}
    if kind == "namedtuple":
        fields = decode(body, make)
        return namedtuple("Arguments", fields)(**fields)
    module, name, fields = body[0], body[1], decode(body[2], make)
    try:
        cls = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        cls = dataclasses.make_dataclass(name, fields)
    return _fill(object.__new__(cls), fields)
