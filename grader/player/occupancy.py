"""How full a kernel can make an SM. The profiler's own estimate is 0 for any with over 48 KiB of shared memory."""

import torch

from grader.arena.memory import round_up

_WARP, _REGISTERS, _REGISTER_UNIT, _SCHEDULERS = 32, 1 << 16, 256, 4
_SHARED_UNIT, _SHARED_RESERVE = 128, 1024
_MOST_BLOCKS = {(7, 5): 16, (8, 6): 16, (8, 7): 16, (8, 9): 24, (11, 0): 24, (12, 0): 24, (12, 1): 24}
"""On one SM, where that is not 32."""


def occupancy(threads: int, registers: int, shared_bytes: int) -> float:
    """The share of an SM's warps that fit at once, by a block's threads and shared memory and a thread's registers."""
    card = torch.cuda.get_device_properties(0)
    warps, most_warps = -(-threads // _WARP), card.max_threads_per_multi_processor // _WARP
    by_registers = _REGISTERS // _SCHEDULERS // round_up(registers * _WARP, _REGISTER_UNIT)
    shared = round_up(shared_bytes + _SHARED_RESERVE * (card.major >= 8), _SHARED_UNIT)
    blocks = min(
        _MOST_BLOCKS.get((card.major, card.minor), 32),
        min(most_warps, by_registers * _SCHEDULERS) // warps,
        card.shared_memory_per_multiprocessor // max(1, shared),
    )
    return float(blocks * warps / most_warps)
