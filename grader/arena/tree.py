"""Nested arguments: finding their tensors, and writing their structure as JSON for the player."""

import copy
import dataclasses
import importlib
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy
import torch

ORDINARY_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
"""The types that a precision may be changed among: not complex, fp8 or packed ones."""
MAX_RETURNED = 64
"""Tensors and plain numbers in what a call returns."""
MAX_DESCRIPTION = 32 << 10
"""Bytes of JSON for what a call returns."""
NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}
"""A plain number that a call returns lies in the arena as one element of this type, so it is on the clock too."""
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


def encode_returned(value: Any, describe: Callable[[Any], Any], depth: int = 32) -> Any:
    """The structure of a return value, with `describe` called on each tensor and plain number in order.

    Raises TypeError for a value that cannot cross.
    """
    if isinstance(value, numpy.generic):
        value = value.item()
    if value is None or isinstance(value, str):
        return value
    if depth < 0:
        raise TypeError("it is nested too deep")
    if isinstance(value, torch.Tensor):
        if kind := exotic_kind(value):
            raise TypeError(f"{kind} tensors cannot be passed between processes")
        return ["tensor", describe(value)]
    if type(value) is float or (type(value) in NUMBERS and -(2**63) <= value < 2**63):
        return ["number", describe(value)]
    if isinstance(value, tuple | list):
        items = [encode_returned(item, describe, depth - 1) for item in value]
        return ["list" if isinstance(value, list) else "tuple", items]
    if isinstance(value, dict) and all(isinstance(key, str | int) for key in value):
        return ["dict", [[key, encode_returned(item, describe, depth - 1)] for key, item in value.items()]]
    raise TypeError(f"this {type(value).__name__} cannot be passed between processes")


def leaves(returned: Any) -> list[Any]:
    """The tensors and plain numbers in a return value."""
    if isinstance(returned, dict):
        returned = list(returned.values())
    if isinstance(returned, list | tuple):
        return [leaf for item in returned for leaf in leaves(item)]
    return [returned] if isinstance(returned, torch.Tensor | int | float | numpy.generic) else []


def off_device(found: list[Any], device: torch.device) -> list[Any]:
    """Those of `leaves` that are plain numbers, or tensors on another kind of device."""
    return [each for each in found if not isinstance(each, torch.Tensor) or each.device.type != device.type]


def wrong_device(found: list[Any], device: torch.device, on_host: int) -> str | None:
    """`on_host` of the `leaves` may be numbers or CPU tensors, since so many of the reference's are."""
    strays = off_device(found, device)
    for each in strays:
        if isinstance(each, torch.Tensor) and (len(strays) > on_host or not each.is_cpu):
            return f"The call returned a tensor on the device {each.device}, but its result must be on {device.type}."
    return None


def marks(tensor: torch.Tensor) -> list[str]:
    """What a tensor is besides a view of memory."""
    facts = {"conj": tensor.is_conj(), "neg": tensor.is_neg(), "grad": tensor.requires_grad}
    return [name for name, holds in facts.items() if holds]


def marked(tensor: torch.Tensor, names: list[str]) -> torch.Tensor:
    """A bare view of memory, made into what `marks` described."""
    tensor = tensor.conj() if "conj" in names else tensor
    tensor = torch._neg_view(tensor) if "neg" in names else tensor
    return tensor.detach().requires_grad_() if "grad" in names else tensor


def exotic_kind(tensor: torch.Tensor) -> str | None:
    """None for a dense tensor, which one storage, a shape and strides describe in full."""
    if tensor.is_nested or tensor.is_quantized:
        return "nested" if tensor.is_nested else "quantized"
    return None if tensor.layout is torch.strided else "mkldnn" if tensor.is_mkldnn else "sparse"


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
