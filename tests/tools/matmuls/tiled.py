"""Each program has a tile, and multiplies on the tensor cores."""

import triton
import triton.language as tl


@triton.jit
def tiled(a, b, out, m, n, k, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(1) * SIDE + tl.arange(0, SIDE)[:, None]
    columns = tl.program_id(0) * SIDE + tl.arange(0, SIDE)[None, :]
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total, mask=(rows < m) & (columns < n))


def matmul(a, b, out):
    m, n = out.shape
    tiled[(triton.cdiv(n, 128), triton.cdiv(m, 128))](a, b, out, m, n, a.shape[1], SIDE=128, DEPTH=32, num_warps=8)
