"""Measures and reserves the referee's GPU memory, and keeps it apart from the player's. On a CPU it all reads zero."""

import gc
from collections.abc import Callable

import torch

from grader.arena.memory import MIB


def on_running_out(act: Callable[[], None]) -> None:
    """Torch calls it whenever it is refused GPU memory, even where a library then does without."""
    torch._C._cuda_attach_out_of_memory_observer(lambda *_: act())  # type: ignore[attr-defined]


def allow(size: int | None) -> None:
    """Torch's allocator then fails beyond `size`, and leaves the rest of the GPU to others."""
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min((size or total) / total, 1.0))


class GpuMemory:
    def __init__(self, device: torch.device) -> None:
        self._device, self._on_gpu = device, device.type == "cuda"
        self._unclaimed: int | None = None
        """What would be free if the referee's allocator and the submission held nothing. None until it loads."""
        self._set_aside: torch.Tensor | None = None

    def allocated(self) -> int:
        return torch.cuda.memory_allocated() - self.bytes_set_aside if self._on_gpu else 0

    def free_bytes(self) -> int | None:
        """What neither side holds. None on a CPU."""
        return torch.cuda.mem_get_info()[0] if self._on_gpu else None

    def take_peak(self) -> int:
        """The most that the referee has had allocated since this was last asked."""
        if not self._on_gpu:
            return 0
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak - self.bytes_set_aside

    def release(self) -> int | None:
        """Give back what the referee has reserved, and say how much is free then."""
        if not self._on_gpu:
            return None
        self._set_aside = None
        gc.collect()  # an import during the reference's first call leaves its frames, and their tensors, in a cycle
        torch.cuda.empty_cache()
        return self.free_bytes()

    def reserve(self, size: int) -> None:
        """Each tensor is freed at once, but torch's allocator keeps its memory.

        Rounds scatter it. Where nothing may be free beside it, it is made of pages that torch can map together again.
        """
        if self._on_gpu:
            if size > (self.free_bytes() or 0) // 3:  # mapping page by page takes longer
                torch._C._accelerator_setAllocatorSettings("expandable_segments:True")
            torch.empty(size, dtype=torch.uint8, device=self._device)
            [torch.empty(MIB, dtype=torch.uint8, device=self._device) for _ in range(32)]  # a pool of their own

    def set_aside(self, size: int) -> None:
        """In a tensor that stays alive. Torch would put other tensors in a freed one, and then could not release it."""
        if size:
            self._set_aside = torch.empty(size, dtype=torch.uint8, device=self._device)

    @property
    def bytes_set_aside(self) -> int:
        return 0 if self._set_aside is None else self._set_aside.numel()

    def player_bytes(self) -> int:
        """What the submission has taken."""
        return 0 if self._unclaimed is None else self._unclaimed - self._not_the_players()

    def set_player_bytes(self, held: int) -> None:
        """All else that is in use by now is the grader's own."""
        self._unclaimed = self._not_the_players() + held

    def _not_the_players(self) -> int:
        return (self.free_bytes() or 0) + torch.cuda.memory_reserved() if self._on_gpu else 0
