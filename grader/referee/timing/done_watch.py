"""Sees the done flag, and small outputs as they are at that moment, by copy engine, which needs no context switch."""

import torch
from cuda.bindings import driver as cu

from grader.arena import cuda
from grader.arena.memory import DONE
from grader.referee.memory.layout import Region

_MOST_BYTES, _MOST_OUTPUTS = 256 << 10, 4
"""Copying more would take longer than the late hand-shake does, and so be charged to honest calls."""


class DoneWatch:
    def __init__(self) -> None:
        self._stream = cuda.new_stream()
        self._bytes = torch.zeros(_MOST_BYTES, dtype=torch.uint8, pin_memory=True)
        self._ticket = torch.zeros(1, dtype=torch.int32, pin_memory=True)
        self._seen = self._ticket.numpy().data
        self._copies: list[tuple[Region, torch.Tensor]] = []

    def queue(self, arena: int, outputs: list[Region], ticket: int, ticket_at: int) -> None:
        """The ticket is copied from `ticket_at`, in the referee's own memory, since the player can rewrite its flag."""
        sizes = [len(region.data) for region in outputs]
        small = len(outputs) <= _MOST_OUTPUTS and 0 < sum(sizes) <= _MOST_BYTES
        self._copies = list(zip(outputs, self._bytes[: sum(sizes)].split(sizes), strict=True)) if small else []
        cuda.wait_for(ticket_at, ticket, self._stream)  # a done flag that is raised ahead would copy the last ticket
        cuda.wait_for(arena + DONE, ticket, self._stream)
        for region, copy in self._copies:
            if len(copy):
                cuda.ok(cu.cuMemcpyDtoHAsync(copy.data_ptr(), arena + region.at, len(copy), self._stream))
        cuda.ok(cu.cuMemcpyDtoHAsync(self._ticket.data_ptr(), ticket_at, 4, self._stream))

    def is_done(self, ticket: int) -> bool:
        return bool(self._seen[0] == ticket)

    def outputs_changed(self) -> bool:
        """Whether they were written after the done flag, as far as that is known. Ask once they are frozen."""
        return not all(torch.equal(region.data.cpu(), copy) for region, copy in self._copies)
