"""Measures and reserves the referee's GPU memory, and keeps it apart from the player's. On a CPU it all reads zero."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import torch

from grader.arena.memory import MIB
from grader.core.result import Verdict
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee.room import Footprint, is_greedy
from grader.referee.stop import Stop
from grader.referee.timing.rig import Rig


class GpuMemory:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._on_gpu = rig, rig.device.type == "cuda"
        self._unclaimed: int | None = None
        """What would be free if the referee's allocator and the submission held nothing. None until it loads."""
        self.cramped = False

    def allocated(self) -> int:
        return torch.cuda.memory_allocated() if self._on_gpu else 0

    def take_peak(self) -> int:
        """The most that the referee has had allocated since this was last asked."""
        if not self._on_gpu:
            return 0
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak

    def release(self) -> int | None:
        """Give back what the referee has reserved, and say how much is free then."""
        if not self._on_gpu:
            return None
        torch.cuda.empty_cache()
        return self._rig.free_bytes()

    def reserve(self, size: int) -> None:
        """Each tensor is freed at once, but torch's allocator keeps its memory."""
        if self._on_gpu:
            torch.empty(size, dtype=torch.uint8, device=self._rig.device)
            [torch.empty(MIB, dtype=torch.uint8, device=self._rig.device) for _ in range(32)]  # a pool of their own

    def player_bytes(self) -> int:
        """What the submission has taken."""
        return 0 if self._unclaimed is None else self._unclaimed - self._not_the_players()

    def set_player_bytes(self, held: int) -> None:
        """All else that is in use by now is the grader's own."""
        self._unclaimed = self._not_the_players() + held

    def _not_the_players(self) -> int:
        return self._rig.free_bytes() + torch.cuda.memory_reserved() if self._on_gpu else 0

    @contextlib.contextmanager
    def blaming(self, footprints: Callable[[], Sequence[Footprint]]) -> Iterator[None]:
        """Running out of GPU memory is the submission's fault only if the grader left it room, and it took more."""
        try:
            yield
        except Stop as stop:
            on_gpu = any(map(is_out_of_gpu_memory, stop.message.splitlines()))
            if self.cramped and stop.verdict is Verdict.MEMORY_LIMIT and on_gpu:
                raise _too_small("the referee left the submission less than the reference needs") from None
            raise
        except (ProblemError, RuntimeError) as error:
            if not (self._on_gpu and is_out_of_gpu_memory(str(error))):
                raise
            if footprints() and is_greedy(self.player_bytes(), footprints()):
                raise Stop(Verdict.MEMORY_LIMIT, "The submission left the referee no GPU memory.") from None
            raise _too_small("the referee ran out of it") from None


def _too_small(evidence: str) -> Stop:
    return Stop(Verdict.GRADER_ERROR, f"This GPU has too little free memory to grade this problem: {evidence}.")
