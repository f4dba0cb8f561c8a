"""Each program transposes 128 rows by a run of tiles, so that both its loads and its stores are contiguous."""

import torch
import triton
import triton.language as tl


@triton.jit
def swizzle_words(source, target, rows, columns, TILES: tl.constexpr, BANDS: tl.constexpr):
    """Four neighbouring scale factors stay together, so whole rows move as 32-bit words."""
    column = tl.program_id(0) * TILES + tl.arange(0, TILES)
    band = tl.program_id(1) * BANDS + tl.arange(0, BANDS)
    slot = tl.arange(0, 128)
    row = (band[:, None] * 128 + (slot % 4 * 32 + slot // 4)[None, :])[:, :, None]
    inside = (column < columns)[None, None, :]
    words = tl.load(source + row * columns + column[None, None, :], mask=inside & (row < rows), other=0)
    tile = (band[:, None] * columns + column[None, :])[:, None, :]
    tl.store(target + tile * 128 + slot[None, :, None], words, mask=inside & (band * 128 < rows)[:, None, None])


@triton.jit
def swizzle_bytes(source, target, count, blocks, columns, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row, block = index // blocks, index % blocks
    place = (row // 128 * columns + block // 4) * 512 + row % 32 * 16 + row % 128 // 32 * 4 + block % 4
    tl.store(target + place, tl.load(source + index, mask=index < count), mask=index < count)


def nvfp4_sf_linear_to_swizzled(scales, out):
    rows, blocks = scales.shape
    columns = triton.cdiv(blocks, 4)
    if blocks % 4:
        count = rows * blocks
        swizzle_bytes[(triton.cdiv(count, 1024),)](scales, out, count, blocks, columns, BLOCK=1024)
        return
    # Triton's interpreter runs one program at a time, so it wants few and large ones.
    tiles, bands = (32, 1) if scales.is_cuda else (128, 32 if rows > 4096 else 1)
    grid = (triton.cdiv(columns, tiles), triton.cdiv(rows, 128 * bands))
    source, target = scales.view(torch.int32), out.view(torch.int32)
    swizzle_words[grid](source, target, rows, columns, TILES=tiles, BANDS=bands, num_warps=8)
