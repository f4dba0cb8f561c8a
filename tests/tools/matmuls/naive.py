"""Each program has a piece of one row, and reads all that it needs from global memory."""

import triton
import triton.language as tl


@triton.jit
def naive(a, b, out, n, k, BLOCK: tl.constexpr):
    row, columns = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for i in range(k):
        total += tl.load(a + row * k + i) * tl.load(b + i * n + columns, mask=columns < n, other=0.0)
    tl.store(out + row * n + columns, total, mask=columns < n)


def matmul(a, b, out):
    m, n = out.shape
    naive[(triton.cdiv(n, 128), m)](a, b, out, n, a.shape[1], BLOCK=128)
