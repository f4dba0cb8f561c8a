"""Gets what a call returns into the arena: allocated there if torch can be made to, copied there if not.

The untimed calls of a case settle where each returned tensor lies. The referee then poisons and freezes exactly
those places, so later calls must deliver to them. Results whose shapes vary are packed where the referee says instead.
"""

import contextlib
import ctypes
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import orjson
import torch
from cuda.bindings import driver as cu
from torch.multiprocessing.reductions import StorageWeakRef

from grader.arena import tree
from grader.arena.memory import ALIGNMENT, BAND, HEAP, Arena, View, packed, round_up, segment_bytes
from grader.player.source import Complaint
from grader.wire import orders

_OWN_POOLS = {(0, 0)}
"""Torch's default pool and all that we have made, for this arena or an earlier one."""


class BadReturn(Complaint):
    cause = "output"


class Heap:
    """First fit over a range of the arena. After each block comes its own band, and that of whatever follows."""

    def __init__(self, start: int, size: int) -> None:
        self._start, self._end = start, start + size
        self._used: dict[int, int] = {}

    def take(self, size: int, leave: int = 0) -> int | None:
        """Only if the last `leave` bytes of the range stay free."""
        at = self._start
        for start, length in sorted(self._used.items()):
            if start - at >= _block_bytes(size):
                break
            at = start + _block_bytes(length)
        if at + _block_bytes(size) + leave > self._end:
            return None
        self._used[at] = size
        return at

    def give_back(self, at: int) -> bool:
        return self._used.pop(at, None) is not None

    def block_of(self, offset: int) -> range:
        """Empty outside all blocks."""
        blocks = (range(start, start + size) for start, size in self._used.items())
        return next((block for block in blocks if offset in block), range(0))


def _block_bytes(size: int) -> int:
    return round_up(size, ALIGNMENT) + 2 * BAND


class Returns:
    def __init__(self, arena: Arena, heap_bytes: int) -> None:
        self._arena, self._heap = arena, Heap(HEAP, heap_bytes)
        self._places: list[torch.Tensor] = []
        self._structure: Any = None
        self._spares: list[int] = []
        self._watched: set[int] = set()
        """The pool's blocks that hold a place. The referee watches their bands, so they outlast what torch frees."""
        self._copy_bytes = 0
        """Kept from the pool, so that there is room for a copy even if temporaries have filled the rest."""
        self._segments: set[int] = set()
        self._results: list[StorageWeakRef] = []
        """What the last untimed call returned from outside the arena."""
        self._pool: Any = None
        self._allocator: Any = None
        self._hooks = (
            ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)(self._allocate),
            ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)(self._free),
        )

    def begin_case(self) -> None:
        self._pool, self._segments = None, set()

    def call(self, function: Callable[[], Any], order: orders.Call, arranged: orders.Arrange) -> dict[str, Any]:
        """`settle` comes after the calls that build caches and workspaces, which should stay out of the arena."""
        gated, settle = order.gate is not None, order.settle and arranged.pack_at is None
        if not gated:
            self._watched.clear()
            while self._spares:
                self._heap.give_back(self._spares.pop())
            if settle and self._pool is None and self._segments and self._arena.bytes.is_cuda and not self.is_kept():
                self._pool = self._make_pool()
            self._results = []
        with torch.cuda.use_mem_pool(self._pool) if self._pool else contextlib.nullcontext():
            value = function()
            found: list[Any] = []
            structure = _encode(value, lambda leaf: found.append(_resolved(leaf)))
        if len(found) > tree.MAX_RETURNED:
            raise BadReturn(f"The call must return a few tensors, not a {type(value).__name__} of many values.")
        if fault := tree.wrong_device(found, self._arena.bytes.device, arranged.on_host):
            raise BadReturn(fault)
        if arranged.pack_at is not None:
            return {"returned": self._describe(value, self._pack(found, arranged.pack_at))}
        reply = {}
        if not gated:
            self._structure, self._places = structure, [self._place_for(leaf) for leaf in found]
            self._copy_bytes = sum(_block_bytes(each.nbytes) for each in self._places)
            reply = {"returned": self._describe(value, self._places), "clear": list(map(self._watch, self._places))}
        if structure != self._structure:
            raise BadReturn("The call returned other keys, lengths or strings than the first calls of this case did.")
        return reply | {"copied": self._deliver(found)}

    def is_kept(self) -> bool:
        """Whether the submission still holds its last result, as a model with state does. Such a result must stay
        out of the arena, where the referee would poison it before the next call."""
        return not all(each.expired() for each in self._results)

    def _offset(self, tensor: torch.Tensor) -> int | None:
        offset = tensor.data_ptr() - self._arena.address
        return offset if tensor.device == self._arena.bytes.device and 0 <= offset < self._arena.size else None

    def _place_for(self, leaf: Any) -> torch.Tensor:
        is_tensor = isinstance(leaf, torch.Tensor)
        tensor = leaf if is_tensor else torch.empty((), dtype=tree.NUMBERS[type(leaf)], device="cpu")
        view, offset = View.of(tensor, 0), self._offset(tensor)
        if offset is None:
            view = View.of(torch.empty_like(tensor, device="meta"), 0)
            if (offset := self._heap.take(view.extent())) is None:
                raise BadReturn(f"The call returned {view.extent()} bytes in one tensor, far more than the reference.")
            self._spares.append(offset)
            if is_tensor:
                self._results.append(StorageWeakRef(tensor.untyped_storage()))
                self._segments.add(segment_bytes(tensor.untyped_storage().nbytes()))
        return view.over(self._arena.storage(offset, view.extent()))

    def _watch(self, place: torch.Tensor) -> tuple[bool, bool]:
        """Whether it begins, and whether it ends, where a block of the pool does. Torch uses the rest of a block."""
        start = self._offset(place) or 0
        block = self._heap.block_of(start)
        if not block or block.start in self._spares:
            return False, False
        self._watched.add(block.start)
        return start == block.start, start + View.of(place).extent() == block.stop

    def _pack(self, found: list[Any], at: int) -> list[torch.Tensor]:
        views = [View.dense(tree.dtype_name(dtype), tuple(shape)) for shape, dtype in map(_form, found)]
        *starts, end = packed(at, views)
        if end > self._arena.size:
            raise BadReturn(f"The call returned {end - at} bytes, far more than the reference.")
        places = [view.over(self._arena.storage(at, view.extent())) for at, view in zip(starts, views, strict=True)]
        for place, leaf in zip(places, found, strict=True):
            place.copy_(leaf.detach()) if isinstance(leaf, torch.Tensor) else place.fill_(leaf)
        return places

    def _describe(self, value: Any, settled: list[torch.Tensor]) -> Any:
        places = iter(settled)

        def describe(_: Any) -> Any:
            place = next(places)
            return [self._offset(place) or HEAP, asdict(View.of(place))]

        description = _encode(value, describe)
        if len(orjson.dumps(description)) > tree.MAX_DESCRIPTION:
            raise BadReturn(f"The call may return at most {tree.MAX_DESCRIPTION >> 10} KiB of keys and strings.")
        return description

    def _deliver(self, found: list[Any]) -> bool:
        if list(map(_form, found)) != list(map(_form, self._places)):
            raise BadReturn("The call returned other shapes or dtypes than the first calls of this case did.")
        # A tensor elsewhere in the arena may lie where another must go.
        moves = [
            (place, tensor.detach() if self._offset(tensor) is None else tensor.detach().clone())
            for place, tensor in zip(self._places, found, strict=True)
            if isinstance(tensor, torch.Tensor)
            and tensor.numel()
            and (place.data_ptr(), place.stride()) != (tensor.data_ptr(), tensor.stride())
        ]
        for place, tensor in moves:
            place.copy_(tensor)
        for place, number in zip(self._places, found, strict=True):
            if not isinstance(number, torch.Tensor):
                place.fill_(number)
        return bool(moves)

    def _make_pool(self) -> Any:
        """None for a submission with pools of its own, as CUDA graphs have: the two do not mix."""
        if any(tuple(each["segment_pool_id"]) not in _OWN_POOLS for each in torch.cuda.memory_snapshot()):
            return None
        # The pool cannot use what earlier calls left in torch's cache, and torch does not free that for a pool.
        if torch.cuda.memory_reserved() - torch.cuda.memory_allocated() > torch.cuda.mem_get_info()[0] // 2:
            torch.cuda.empty_cache()
        hooks = (ctypes.cast(hook, ctypes.c_void_p).value for hook in self._hooks)
        self._allocator = self._allocator or torch._C._cuda_customAllocator(*hooks)  # type: ignore
        pool = torch.cuda.MemPool(self._allocator)
        _OWN_POOLS.add(tuple(pool.id))  # type: ignore[arg-type]
        return pool

    def _allocate(self, size: int, _device: int, _stream: int | None) -> int:
        """Only a segment of the size that a returned tensor needs is worth a place in the arena."""
        if size in self._segments and (offset := self._heap.take(size, leave=self._copy_bytes)) is not None:
            return self._arena.address + offset
        status, address = cu.cuMemAlloc(size)
        return int(address) if status == 0 else 0

    def _free(self, address: int, _size: int, _device: int, _stream: int | None) -> None:
        if (offset := address - self._arena.address) in self._watched:
            self._spares.append(offset)
        elif not self._heap.give_back(offset):
            cu.cuMemFree(address)


def _encode(value: Any, describe: Callable[[Any], Any]) -> Any:
    try:
        return tree.encode_returned(value, describe)
    except TypeError as error:
        raise BadReturn(f"The call must return tensors, numbers or strings, and {error}.") from None


def _resolved(leaf: Any) -> Any:
    return leaf.resolve_conj().resolve_neg() if isinstance(leaf, torch.Tensor) else leaf


def _form(leaf: Any) -> tuple[tuple[int, ...], torch.dtype]:
    return (leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else ((), tree.NUMBERS[type(leaf)])
