"""The stamps at the start and the stop of a round. A timed grading stamps the stop in GPU contexts of their own.

A switch to a context is about 5 µs quicker while L2 still holds that context's saved state, and a submission decides
how much of it stays there. A stop context last ran before the flush, so it is always cold. What a switch to it costs
after a kernel that fills L2 still differs from one context to the next, by up to 1 µs, so several take turns.

It must be the stop that moves, and not the flush. Between two of the referee's contexts the player may get a turn,
and before the gate an honest call takes it, if it has forked streams. After the stop, an honest player is idle.
"""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any

import torch
from cuda.bindings import driver as cu

from grader.arena import cuda
from grader.arena.cuda import ok
from grader.arena.memory import MIB
from grader.referee.timing.kernels import Kernels
from grader.referee.timing.reading import Stamps

_STARTED, _STOPPED, _STAMPS = 0, 128, 256
"""Byte offsets in the memory that all of the referee's contexts map. The player does not."""
_START, _STOP, _RESUMED = range(3)


class Stopper:
    """A round calls `stamp_start`, `queue_turn`, `stamp_resumed` and `fetch_stamps`, in that order."""

    def __init__(self, main: Kernels) -> None:
        """Until it has contexts of its own, it stamps the stop in the main one."""
        self._main = main
        self._memory, fd = cuda.create_memory(2 * MIB)
        os.close(fd)
        self._at = self._memory.data_ptr()
        self.ticket_at = self._at + _STARTED
        """Holds the ticket of the last round that has started."""
        self._stamps = torch.zeros(3, dtype=torch.int64, pin_memory=True)
        self._started = torch.zeros(1, dtype=torch.int32, pin_memory=True)
        self._seen = self._started.numpy().data
        self._main_context = ok(cu.cuCtxGetCurrent())
        self._turns = itertools.cycle([(self._main_context, main)])

    def make_contexts(self, cubin: bytes, count: int) -> None:
        self._turns = itertools.cycle([self._new_context(cubin) for _ in range(count)])

    def _new_context(self, cubin: bytes) -> tuple[Any, Kernels]:
        context = ok(cu.cuCtxCreate(None, 0, 0) if cu.CUDA_VERSION >= 13000 else cu.cuCtxCreate(0, 0))
        with self._inside(context):
            return context, Kernels(cubin)

    @contextlib.contextmanager
    def _inside(self, context: Any) -> Iterator[None]:
        ok(cu.cuCtxSetCurrent(context))
        try:
            yield
        finally:
            ok(cu.cuCtxSetCurrent(self._main_context))

    def stamp_start(self) -> None:
        self._stamp(self._main, _START)

    def queue_turn(self, gate: int, done: int, ticket: int, *, bare: bool) -> None:
        """The player's turn, and the stop. A `bare` round's is stamped in the main context, which takes no switch."""
        for flag in (self.ticket_at, self._started.data_ptr(), gate):
            cuda.post(flag, ticket)
        context, kernels = (self._main_context, self._main) if bare else next(self._turns)
        with self._inside(context):
            cuda.wait_for(done, ticket)
            self._stamp(kernels, _STOP)
            cuda.post(self._at + _STOPPED, ticket)
        cuda.wait_for(self._at + _STOPPED, ticket)

    def has_started(self, ticket: int) -> bool:
        return bool(self._seen[0] == ticket)

    def stamp_resumed(self) -> None:
        self._stamp(self._main, _RESUMED)

    def fetch_stamps(self) -> None:
        self._main.copy(self._stamps.data_ptr(), self._at + _STAMPS, self._stamps.nbytes)

    def stamps(self) -> Stamps:
        return Stamps(*self._stamps.tolist())

    def _stamp(self, kernels: Kernels, number: int) -> None:
        kernels.stamp(self._at + _STAMPS + 8 * number)
