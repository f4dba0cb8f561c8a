"""Measures the card's best rate of arithmetic, with a large matrix product."""

from collections.abc import Callable
from itertools import pairwise

import torch

_TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_NARROW = {"fp4": ((10, 0), "fp8"), "fp8": ((8, 9), "fp16")}
"""The first architecture that has each, and the type in which older cards compute it."""
_FP4_BLOCK = 16


def flops_per_second(kind: str) -> float:
    """0 if this torch has no product in a narrow type that the card has."""
    while kind in _NARROW and torch.cuda.get_device_capability() < _NARROW[kind][0]:
        kind = _NARROW[kind][1]
    side = 4096 if kind == "fp32" else 8192
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, kind == "tf32"
    stamps = [torch.cuda.Event(enable_timing=True) for _ in range(5)]
    try:
        multiply = product(kind, side, "cuda")
        for stamp in stamps:
            multiply()
            stamp.record()
    except (RuntimeError, ValueError):
        if kind not in _NARROW:
            raise
        return 0.0
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before
    torch.cuda.synchronize()
    milliseconds: float = min(first.elapsed_time(second) for first, second in pairwise(stamps))
    return 2e3 * side**3 / milliseconds


def product(kind: str, side: int, device: str) -> Callable[[], torch.Tensor]:
    if kind in _TYPES:
        a, b, out = (torch.randn(side, side, dtype=_TYPES[kind], device=device) for _ in range(3))
        return lambda: torch.matmul(a, b.T, out=out)
    if kind == "fp8":
        a, b = (torch.randn(side, side, device=device).to(torch.float8_e4m3fn) for _ in range(2))
        scale = torch.ones((), device=device)
    else:
        codes = torch.randint(256, (2, side, side // 2), dtype=torch.uint8, device=device)
        a, b = codes.view(torch.float4_e2m1fn_x2)
        scale = torch.ones(side * side // _FP4_BLOCK, device=device).to(torch.float8_e4m3fn)
    return lambda: torch._scaled_mm(a, b.T, scale, scale, out_dtype=torch.bfloat16, use_fast_accum=kind == "fp8")
