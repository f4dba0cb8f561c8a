"""What a contestant calls each tensor among a call's arguments."""

import ast
import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from grader.referee.task import Call


def name_of(tensor: torch.Tensor, call: Call, signature: str) -> str:
    """Such as `out` or `data[2]`. Arguments that the signature does not name are `inputs[0]` and so on."""
    named = [*call.outputs.items(), *zip(_parameters(signature, len(call.args)), call.args, strict=True)]
    paths = (each for name, value in (*named, *call.kwargs.items()) for each in _paths(name, value))
    return next((path for path, each in paths if each is tensor), "an argument")


def _parameters(signature: str, count: int) -> list[str]:
    listed: list[str] = []
    with contextlib.suppress(SyntaxError):
        match ast.parse(f"{signature}: ...").body:
            case [ast.FunctionDef(args=arguments)]:
                listed = [each.arg for each in arguments.args[:count]]
    return [*listed, *(f"inputs[{index}]" for index in range(count - len(listed)))]


def _paths(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(f"{name}[{key!r}]", item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _paths(f"{name}.{field.name}", getattr(value, field.name, None))
    else:
        yield name, value
