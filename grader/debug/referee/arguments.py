"""The submission's copies of a call's arguments, and the file that `--save` writes."""

import contextlib
import dataclasses
import io
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from grader.arena import tree
from grader.arena.memory import View
from grader.core.files import write_atomically
from grader.referee.hosting.values import plain
from grader.referee.task import Answer, Call

SAVE_VERSION = 1


class Copies:
    """Stands in for the arena: each call's values arrive at the same addresses, and constants arrive only once."""

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def of(self, call: Call) -> Call:
        constants = {tensor.untyped_storage()._cdata for tensor in call.constants}
        numbers: dict[int, int] = {}

        def copy(tensor: torch.Tensor) -> torch.Tensor:
            storage = tensor.untyped_storage()
            if storage._cdata not in numbers:
                numbers[storage._cdata] = len(numbers)
                self._fill(numbers[storage._cdata], storage, constant=storage._cdata in constants)
            return tree.marked(View.of(tensor).over(self._storages[numbers[storage._cdata]]), tree.marks(tensor))

        # Through the form in which they cross to a player, so that they arrive as the same types.
        args, kwargs = tree.decode(tree.encode((call.args, call.kwargs), lambda tensor: tensor), copy)
        return Call(args=args, kwargs=kwargs, outputs=tree.map_tensors(call.outputs, copy))

    def _fill(self, number: int, source: torch.UntypedStorage, *, constant: bool) -> None:
        held = self._storages.get(number)
        if held is None or (held.nbytes(), held.device) != (source.nbytes(), source.device):
            with _own_allocations():
                self._storages[number] = source.clone()
        elif not constant:
            held.copy_(source)


@contextlib.contextmanager
def _own_allocations() -> Iterator[None]:
    """Torch packs tensors into larger blocks, where compute-sanitizer would miss an access past a tensor's end."""
    torch.cuda.caching_allocator_enable(False)
    try:
        yield
    finally:
        torch.cuda.caching_allocator_enable(True)


def save(path: str, call: Call, expected: Answer, **facts: str) -> None:
    saved = {
        "version": SAVE_VERSION,
        **facts,
        "args": call.args,
        "kwargs": call.kwargs,
        "expected_outputs": plain(expected.outputs),
        "expected_return": plain(expected.returned),
    }
    data = io.BytesIO()
    torch.save(_built_in(saved), data)
    write_atomically(path, data.getvalue(), "inputs")


def _built_in(value: Any) -> Any:
    """By default `torch.load` refuses other classes, so a dataclass becomes a dict and a named tuple a tuple."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _built_in(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, torch.Size):
        return (list if isinstance(value, list) else tuple)(map(_built_in, value))
    return value.item() if isinstance(value, numpy.generic) else value
