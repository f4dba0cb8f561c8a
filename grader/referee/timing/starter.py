"""The part of a round from the flush of L2 to the gate. A timed grading runs it in a second GPU context.

A switch to a context is about 5 µs quicker while L2 still holds that context's saved state, and a submission decides
how much of it stays there. So the context that stamps the stop leaves the GPU before the flush, and is always cold.
"""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from cuda.bindings import driver as cu

from grader.arena import cuda
from grader.arena.cuda import ok
from grader.arena.memory import MIB
from grader.referee.timing.kernels import Kernels

_HANDED_OVER, _STAMPS, _JUNK = 0, 128, 2 * MIB
"""Byte offsets in the memory that both contexts map. The player does not."""
_HANDING_OVER, _FLUSHING, _START, _STOP = range(4)


@dataclass(frozen=True)
class Spans:
    handover_us: float
    flush_us: float
    raw_us: float

    @property
    def in_order(self) -> bool:
        """A done flag that is raised ahead can end a round before it has started."""
        return min(self.handover_us, self.flush_us, self.raw_us) >= 0


class Starter:
    """A round calls `stamp_handover`, `queue_start`, `stamp_stop` and `fetch_stamps`, in that order."""

    def __init__(self, cubin: bytes, main: Kernels, cache: str, l2_bytes: int, *, own_context: bool) -> None:
        self._main, self._cache, self.junk_bytes = main, cache, 2 * l2_bytes
        self._memory, fd = cuda.create_memory(_JUNK + self.junk_bytes)
        os.close(fd)
        self._at = self._memory.data_ptr()
        self.ticket_at = self._at + _HANDED_OVER
        """Holds the ticket of the round that is running."""
        self._stamps = torch.zeros(4, dtype=torch.int64, pin_memory=True)
        self._main_context = self._context = ok(cu.cuCtxGetCurrent())
        if own_context:
            self._context = ok(cu.cuCtxCreate(None, 0, 0) if cu.CUDA_VERSION >= 13000 else cu.cuCtxCreate(0, 0))
        with self._current():
            self._kernels = Kernels(cubin) if own_context else main
            self._started_at = int(ok(cu.cuMemHostAlloc(4, cu.CU_MEMHOSTALLOC_DEVICEMAP)))
        self._started = ctypes.c_int32.from_address(self._started_at)
        self._started.value = 0

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        ok(cu.cuCtxSetCurrent(self._context))
        try:
            yield
        finally:
            ok(cu.cuCtxSetCurrent(self._main_context))

    def flush(self, kernels: Kernels, salt: int) -> None:
        kernels.overwrite(self._at + _JUNK, self.junk_bytes, salt)
        if self._cache != "dirty":
            kernels.discard(self._at + _JUNK, self.junk_bytes)

    def stamp_handover(self) -> None:
        self._stamp(self._main, _HANDING_OVER)

    def queue_start(self, gate: int, ticket: int) -> None:
        cuda.post(self._at + _HANDED_OVER, ticket)
        with self._current():
            cuda.wait_for(self._at + _HANDED_OVER, ticket)
            self._stamp(self._kernels, _FLUSHING)
            if self._cache != "warm":
                self.flush(self._kernels, ticket)
            self._stamp(self._kernels, _START)
            cuda.post(self._started_at, ticket)
            cuda.post(gate, ticket)

    def has_started(self, ticket: int) -> bool:
        return self._started.value == ticket

    def stamp_stop(self) -> None:
        self._stamp(self._main, _STOP)

    def fetch_stamps(self) -> None:
        self._main.copy(self._stamps.data_ptr(), self._at + _STAMPS, self._stamps.nbytes)

    def spans(self) -> Spans:
        handing_over, flushing, start, stop = self._stamps.tolist()
        return Spans((flushing - handing_over) / 1e3, (start - flushing) / 1e3, (stop - start) / 1e3)

    def _stamp(self, kernels: Kernels, number: int) -> None:
        kernels.stamp(self._at + _STAMPS + 8 * number)
