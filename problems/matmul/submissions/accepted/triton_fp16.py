"""Narrows both matrices to fp16, padded to whole tiles, so that the product's inner loop needs no masks."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows"])
def narrow_kernel(source, target, rows, columns, padded_columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    value = tl.load(source + row * columns + column, mask=(row < rows) & (column < columns), other=0.0)
    tl.store(target + row * padded_columns + column, value.to(tl.float16))


@triton.jit(do_not_specialize=["m"])
def product_kernel(a, b, out, m, n, padded_n, DEPTH: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    # Programs that run together cover 8 rows of tiles, so that they share their operands in L2.
    band, within = tl.program_id(0) // (8 * (padded_n // N)), tl.program_id(0) % (8 * (padded_n // N))
    height = tl.minimum(tl.cdiv(m, M) - band * 8, 8)
    row = (band * 8 + within % height) * M + tl.arange(0, M)[:, None]
    column = within // height * N + tl.arange(0, N)[None, :]
    a += row * DEPTH + tl.arange(0, K)[None, :]
    b += tl.arange(0, K)[:, None] * padded_n + column
    total = tl.zeros((M, N), tl.float32)
    for _ in range(0, DEPTH, K):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a += K
        b += K * padded_n
    tl.store(out + row * n + column, total, mask=(row < m) & (column < n))


def narrow(matrix, tile_rows, tile_columns):
    rows, columns = matrix.shape
    shape = (triton.cdiv(rows, tile_rows) * tile_rows, triton.cdiv(columns, tile_columns) * tile_columns)
    target = matrix.new_empty(shape, dtype=torch.float16)
    height, width = (32, 64) if matrix.is_cuda else (tile_rows, tile_columns)
    narrow_kernel[(shape[1] // width, shape[0] // height)](matrix, target, rows, columns, shape[1], height, width)
    return target


def matmul(a, b, out):
    m, n = out.shape
    if out.is_cuda:
        tile_m, tile_n, tile_k = 128, (256 if m * n >= 2048 * 2048 else 128), 64
    else:  # Triton's interpreter wants few and large programs
        tile_m, tile_n, tile_k = 256, 256, 512
    a, b = narrow(a, tile_m, tile_k), narrow(b, tile_k, tile_n)
    grid = (a.shape[0] // tile_m * (b.shape[1] // tile_n),)
    product_kernel[grid](a, b, out, m, n, b.shape[1], a.shape[1], tile_m, tile_n, tile_k, num_warps=8, num_stages=3)
