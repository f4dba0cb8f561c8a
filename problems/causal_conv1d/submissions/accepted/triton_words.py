"""Reads four bf16 values as one 64-bit word. A word and the one before it hold every tap of four outputs, so all
loads are wide and aligned, which loads shifted by one element could not be."""

import torch
import triton
import triton.language as tl


@triton.jit
def tap(weight, channel, width, lag):
    return tl.load(weight + channel * width + tl.maximum(width - 1 - lag, 0)).to(tl.float32) * (lag < width)


@triton.jit
def lane(word, AT: tl.constexpr):
    return ((word >> (16 * AT)).to(tl.int32) << 16).to(tl.float32, bitcast=True)


@triton.jit
def placed(value, AT: tl.constexpr):
    return (value.to(tl.bfloat16).to(tl.int16, bitcast=True).to(tl.int64) & 0xFFFF) << (16 * AT)


@triton.jit(do_not_specialize=["channels", "width"])
def conv_words(x, weight, bias, out, channels, words, width, BLOCK: tl.constexpr):
    row, time = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    now = tl.load(x + row * words + time, mask=time < words, other=0)
    before = tl.load(x + row * words + time - 1, mask=(time > 0) & (time < words), other=0)
    channel = row % channels
    base = tl.load(bias + channel).to(tl.float32)
    w0, w1 = tap(weight, channel, width, 0), tap(weight, channel, width, 1)
    w2, w3 = tap(weight, channel, width, 2), tap(weight, channel, width, 3)
    x1, x2, x3 = lane(before, 3), lane(before, 2), lane(before, 1)
    word = tl.zeros((BLOCK,), tl.int64)
    for at in tl.static_range(4):
        x0 = lane(now, at)
        word |= placed(base + w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3, at)
        x3, x2, x1 = x2, x1, x0
    tl.store(out + row * words + time, word, mask=time < words)


@triton.jit(do_not_specialize=["channels", "length", "width"])
def conv_elements(x, weight, bias, out, channels, length, width, BLOCK: tl.constexpr):
    """For rows that are not whole words."""
    row, time = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32) + tl.load(bias + row % channels).to(tl.float32)
    for lag in tl.static_range(4):
        value = tl.load(x + row * length + time - lag, mask=(time >= lag) & (time < length))
        total += tap(weight, row % channels, width, lag) * tl.where(time >= lag, value.to(tl.float32), 0.0)
    tl.store(out + row * length + time, total.to(tl.bfloat16), mask=time < length)


def causal_conv1d(x, weight, bias, out):
    batch, channels, length = x.shape
    kernel, block = conv_elements, 1024 if x.is_cuda else 8192  # Triton's interpreter wants few and large programs
    if length % 4 == 0:
        kernel, x, out, length = conv_words, x.view(torch.int64), out.view(torch.int64), length // 4
    grid = (triton.cdiv(length, block), batch * channels)
    kernel[grid](x, weight, bias, out, channels, length, weight.shape[1], BLOCK=block, num_warps=8)
