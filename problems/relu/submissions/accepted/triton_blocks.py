"""One pass over the flat tensor, with 128-bit loads and stores."""

import triton
import triton.language as tl


@triton.jit
def relu_kernel(x, out, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index, mask=index < count)
    tl.store(out + index, tl.where(value > 0, value, 0.0), mask=index < count)


def relu(x, out):
    block = 1024 if x.is_cuda else 65536  # Triton's interpreter wants few and large programs
    relu_kernel[(triton.cdiv(x.numel(), block),)](x, out, x.numel(), BLOCK=block)
