"""The arena itself: one block of memory that two processes map, and views into it.

flags | heap, for tensors that a call returns | one slot for each storage among the arguments | packed results
"""

import itertools
import math
import mmap
import os
from dataclasses import dataclass

import torch

from grader.arena.tree import dtype_name
from grader.core import memfd

MIB = 1 << 20
GATE, DONE, HEAP = 0, 4096, 2 * MIB
"""Byte offsets."""
ALIGNMENT = 1024
BAND = 8 * ALIGNMENT
"""The bytes before and after each slot, and each block of the heap, that nothing may write."""


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def segment_bytes(size: int) -> int:
    """How much torch's caching allocator asks the device for, to serve a tensor of `size` bytes."""
    return 2 * MIB if size <= MIB else 20 * MIB if size < 10 * MIB else round_up(size, 2 * MIB)


def raw_bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


@dataclass(frozen=True)
class View:
    """How a tensor lies in its storage."""

    dtype: str
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, tensor: torch.Tensor, offset: int | None = None) -> "View":
        offset = int(tensor.storage_offset()) if offset is None else offset
        return cls(dtype_name(tensor.dtype), tuple(tensor.shape), tensor.stride(), offset)

    @classmethod
    def dense(cls, dtype: str, shape: tuple[int, ...]) -> "View":
        return cls(dtype, shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    def extent(self) -> int:
        """Bytes from the start of the storage to the end of the last element."""
        if 0 in self.shape:
            return 0
        last = self.offset + sum((size - 1) * step for size, step in zip(self.shape, self.stride, strict=True))
        return int((last + 1) * getattr(torch, self.dtype).itemsize)

    def over(self, storage: torch.UntypedStorage) -> torch.Tensor:
        tensor = torch.empty(0, dtype=getattr(torch, self.dtype), device=storage.device)
        return tensor.set_(storage, self.offset, self.shape, self.stride)


def packed(at: int, views: list[View]) -> list[int]:
    """Where each starts if they lie one after another from `at`, and then where the last one ends."""
    return list(itertools.accumulate((round_up(view.extent(), ALIGNMENT) for view in views), initial=at))


class Arena:
    def __init__(self, memory: torch.Tensor, fd: int | None) -> None:
        self.bytes = memory
        self.size, self.address = memory.numel(), memory.data_ptr()
        self.fd = fd
        """For the creator to pass on."""

    @classmethod
    def create(cls, size: int, device: torch.device) -> "Arena":
        """Zeroed, and at least `size` bytes long."""
        if device.type == "cuda":
            from grader.arena import cuda

            return cls(*cuda.create_memory(size))
        # A player that could shrink the file would crash the referee, and so shift the blame.
        fd = memfd.create_fixed("arena", size)
        return cls(torch.frombuffer(mmap.mmap(fd, size), dtype=torch.uint8), fd)

    @classmethod
    def attach(cls, fd: int, size: int, device: torch.device) -> "Arena":
        if device.type == "cuda":
            from grader.arena import cuda

            memory = cuda.import_memory(fd, size)
        else:
            memory = torch.frombuffer(mmap.mmap(fd, size), dtype=torch.uint8)
        os.close(fd)
        return cls(memory, None)

    def storage(self, start: int, size: int) -> torch.UntypedStorage:
        """A storage of its own, so that arguments do not seem to alias one another."""
        storage: torch.UntypedStorage = self.bytes.untyped_storage()[start : start + size]
        return storage
