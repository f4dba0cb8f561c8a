"""Triton, autotuned anew for each size."""

import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": block}) for block in (8192, 1024)], key=["n"])
@triton.jit
def square(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n)
    tl.store(out + at, value * value, at < n)


def run(x, out):
    square[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
