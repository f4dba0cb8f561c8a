"""How much the calls of a case read and write. Their inputs may differ in size, so one draw cannot tell."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from grader.arena import tree
from grader.core.result import Work
from grader.referee.task import Answer, Call


@dataclass(frozen=True, kw_only=True)
class Size:
    """Of one call."""

    input_bytes: int
    """What every right answer reads, if the problem reads all its inputs."""
    moved_bytes: int
    elements: int

    @classmethod
    def of(cls, call: Call, answer: Answer, device: torch.device) -> "Size":
        # A submission may repack its constants, and then read fewer bytes.
        not_read = {tensor.untyped_storage()._cdata for tensor in (*call.outputs.values(), *call.constants)}
        arguments = tree.tensors((call.args, call.kwargs))
        inputs = {each.untyped_storage()._cdata: each for each in arguments if each.device.type == device.type}
        return cls(
            input_bytes=bytes_of([tensor for key, tensor in inputs.items() if key not in not_read]),
            moved_bytes=moved_bytes(call, answer),
            elements=sum(each.numel() for each in (*call.outputs.values(), *tree.tensors(answer.returned))),
        )


def median_work(declared: Work, sizes: Sequence[Size]) -> Work:
    """What the problem does not say is counted, for the median call, whose time the case reports."""
    return replace(
        declared,
        elements=declared.elements or statistics.median_low(each.elements for each in sizes),
        bytes=declared.bytes or statistics.median_low(each.moved_bytes for each in sizes),
    )


def moved_bytes(call: Call, answer: Answer) -> int:
    """What a call must read and write, where the problem does not say."""
    spare = {id(each) for each in call.buffers}
    arguments = [each for each in tree.tensors((call.args, call.kwargs)) if id(each) not in spare]
    return bytes_of([*arguments, *tree.tensors(answer.returned)])


def bytes_of(tensors: list[torch.Tensor]) -> int:
    """An expanded tensor is no larger than its storage."""
    return sum(min(each.numel() * each.element_size(), each.untyped_storage().nbytes()) for each in tensors)
