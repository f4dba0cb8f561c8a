"""Measures the card's best rate of arithmetic, with a large matrix product."""

from itertools import pairwise

import torch

_TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def flops_per_second(kind: str) -> float:
    side = 4096 if kind == "fp32" else 8192
    a, b, out = (torch.randn(side, side, dtype=_TYPES[kind], device="cuda") for _ in range(3))
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, kind == "tf32"
    stamps = [torch.cuda.Event(enable_timing=True) for _ in range(5)]
    for stamp in stamps:
        torch.matmul(a, b.T, out=out)
        stamp.record()
    torch.cuda.synchronize()
    torch.backends.cuda.matmul.allow_tf32 = before
    milliseconds: float = min(first.elapsed_time(second) for first, second in pairwise(stamps))
    return 2e3 * side**3 / milliseconds
