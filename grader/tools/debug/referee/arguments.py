"""The submission's copies of a call's arguments, and the file that `--save` writes."""

import contextlib
import dataclasses
import io
import os
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from grader.arena import tree
from grader.arena.memory import BAND, View, raw_bytes
from grader.core.files import write_atomically
from grader.referee.hosting.values import plain
from grader.referee.memory.guards import Guards, Slot
from grader.referee.task import Answer, Call

SAVE_VERSION = 1


class Copies:
    """Stands in for the arena: each call's values arrive at the same addresses, and constants arrive only once."""

    def __init__(self) -> None:
        self._memories: dict[int, torch.Tensor] = {}
        # compute-sanitizer sees reads too, and names the line, but only beyond an allocation's end.
        self._band = 0 if any(name.startswith("NV_SANITIZER_INJECTION") for name in os.environ) else BAND

    def of(self, call: Call, signature: str, rng: torch.Generator) -> tuple[Call, Guards]:
        constants = {tensor.untyped_storage()._cdata for tensor in call.constants}
        held: dict[int, tuple[Slot, torch.UntypedStorage]] = {}

        def copy(tensor: torch.Tensor) -> torch.Tensor:
            key = tensor.untyped_storage()._cdata
            if key not in held:
                slot = self._fill(len(held), tensor, constant=key in constants)
                held[key] = slot, slot.storage()
            return tree.marked(View.of(tensor).over(held[key][1]), tree.marks(tensor))

        # Through the form in which they cross to a player, so that they arrive as the same types.
        args, kwargs = tree.decode(tree.encode((call.args, call.kwargs), lambda tensor: tensor), copy)
        handed = Call(args=args, kwargs=kwargs, outputs=tree.map_tensors(call.outputs, copy))
        slots = [slot for slot, _ in held.values() if slot.memory.device.type == rng.device.type]
        edges = [edge for slot in slots for edge in slot.edges() if self._band]
        return handed, Guards(call, signature, slots, edges, rng)

    def _fill(self, number: int, tensor: torch.Tensor, *, constant: bool) -> Slot:
        source, memory = raw_bytes(tensor.untyped_storage()), self._memories.get(number)
        size = len(source) + 2 * self._band
        if memory is None or (len(memory), memory.device) != (size, source.device):
            with _own_allocations():
                memory = self._memories[number] = source.new_empty(size)
        elif constant:
            return Slot(tensor, memory, self._band)
        memory[self._band : size - self._band].copy_(source)
        return Slot(tensor, memory, self._band)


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
