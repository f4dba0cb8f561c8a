"""Gives each storage among a call's arguments a slot in the arena."""

from dataclasses import dataclass
from typing import Any

import torch

from grader.arena import tree
from grader.arena.memory import ALIGNMENT, BAND, HEAP, MIB, View, raw_bytes, round_up, segment_bytes
from grader.errors import ProblemError
from grader.referee.task import Call
from grader.wire.orders import Arrange

MAX_FRESH_STORAGES = 256
"""A whole round must fit in the GPU's launch queue."""
MAX_PUBLIC_BYTES = 16 * MIB


@dataclass(frozen=True)
class Region:
    """Bytes of the referee's own, and their place in the arena."""

    at: int
    data: torch.Tensor

    def overlaps(self, other: "Region") -> bool:
        return self.at < other.at + len(other.data) and other.at < self.at + len(self.data)


@dataclass(frozen=True, kw_only=True)
class Layout:
    order: Arrange
    constants: list[Region]
    fresh: list[Region]
    outputs: dict[str, tuple[Region, View]]
    slots: list[tuple[torch.Tensor, int]]
    """The first tensor of each storage in the arena, and that storage's offset."""
    end: int

    @property
    def form(self) -> Any:
        """All that is public about the arguments, wherever in an arena they begin."""
        return self.order.arguments, [slot if isinstance(slot, bytes) else slot[1] for slot in self.order.slots]


def returned_bytes(returned: Any, device: torch.device) -> int:
    """Room for one copy of what a call returns, as torch would allocate it."""
    sizes = [each.numel() * each.element_size() for each in tree.tensors(returned)]
    return sum(segment_bytes(size) if device.type == "cuda" else size + ALIGNMENT for size in sizes)


def require_dense(values: Any, source: str) -> None:
    for kind in filter(None, map(tree.exotic_kind, tree.tensors(values))):
        raise ProblemError(
            f"{source} a {kind} tensor, and {kind} tensors cannot be passed to or from a submission. "
            "Use dense ones, such as its indices and values."
        )


def lay_out(call: Call, device: torch.device, heap: int) -> Layout:
    """Constants come first, so that they stay where they are if the other shapes vary.

    Each slot has a band on either side. The first one's is the end of the heap, which holds no block.
    """
    numbers: dict[int, int] = {}
    slots: list[tuple[int, int] | bytes] = []
    regions: dict[int, Region] = {}
    firsts: list[tuple[torch.Tensor, int]] = []
    end = HEAP + heap

    def describe(tensor: torch.Tensor) -> Any:
        nonlocal end
        storage = tensor.untyped_storage()
        if storage._cdata not in numbers:
            numbers[storage._cdata] = len(slots)
            if tensor.device.type == device.type:
                regions[len(slots)] = Region(end, raw_bytes(storage))
                slots.append((end, storage.nbytes()))
                firsts.append((tensor, end))
                end = round_up(end + storage.nbytes(), ALIGNMENT) + 2 * BAND
            elif storage.nbytes() <= MAX_PUBLIC_BYTES:
                slots.append(raw_bytes(storage).numpy().tobytes())
            else:
                raise ProblemError(f"An argument of over {MAX_PUBLIC_BYTES // MIB} MiB is not on the device, {device}.")
        return [numbers[storage._cdata], vars(View.of(tensor)), tree.marks(tensor)]

    for tensor in call.constants:
        describe(tensor)
    constant_slots = len(slots)
    try:
        arguments = tree.encode((call.args, call.kwargs), describe)
    except TypeError as error:
        raise ProblemError(f"The generator made an argument that cannot reach the submission: {error}.") from None
    outputs = {}
    for name, tensor in call.outputs.items():
        number = numbers.get(tensor.untyped_storage()._cdata, -1)
        if number not in regions or number < constant_slots:
            raise ProblemError(f"The output {name} must be an argument, on the device {device}, and no constant.")
        outputs[name] = (regions[number], View.of(tensor))
    fresh = [region for number, region in regions.items() if number >= constant_slots]
    if len(fresh) > MAX_FRESH_STORAGES:
        raise ProblemError(
            f"A call has {len(fresh)} tensors that are not constants; the limit is {MAX_FRESH_STORAGES}."
        )
    described = tree.encode(call.outputs, describe)
    return Layout(
        order=Arrange(slots=slots, arguments=arguments, outputs=described, returns=call.returns),
        constants=[region for number, region in regions.items() if number < constant_slots],
        fresh=fresh,
        outputs=outputs,
        slots=firsts,
        end=end,
    )
