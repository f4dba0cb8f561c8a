"""Reads what a player's profiler says of one call. It could be anything, so only figures that fit together pass."""

from typing import Annotated, Any

import msgspec

from grader.core.result import Advice

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
_Time = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


def read_advice(reported: Any) -> Advice | None:
    try:
        own, launches, own_us, gpu_us = msgspec.convert(reported, tuple[_Count, _Count, _Time, _Time])
    except msgspec.ValidationError:
        return None
    if own > launches or own_us > gpu_us or not gpu_us:
        return None
    share, own_us, gpu_us = round(own_us / gpu_us, 4), round(own_us, 3), round(gpu_us, 3)
    return Advice(own_kernel_share=share, own_launches=own, launches=launches, own_us=own_us, gpu_us=gpu_us)
