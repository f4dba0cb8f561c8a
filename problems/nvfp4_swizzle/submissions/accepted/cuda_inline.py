"""Inline CUDA. Without torch's headers it builds in seconds, and ctypes calls its launcher."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <cuda_runtime.h>

// One block moves 128 rows by 32 tiles through shared memory. Four neighbouring scale factors are one word.
__global__ void __launch_bounds__(256) swizzle_words(const unsigned* __restrict__ source, uint4* __restrict__ target,
                                                     int rows, int columns) {
    __shared__ unsigned words[128][33];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int first_row = blockIdx.y * 128, first_column = blockIdx.x * 32;
    unsigned held[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
        const int row = first_row + i * 8 + warp, column = first_column + lane;
        held[i] = row < rows && column < columns ? source[(size_t)row * columns + column] : 0u;
    }
#pragma unroll
    for (int i = 0; i < 16; ++i) words[i * 8 + warp][lane] = held[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int tile = i * 8 + warp;
        if (first_column + tile < columns)
            target[((size_t)blockIdx.y * columns + first_column + tile) * 32 + lane] =
                make_uint4(words[lane][tile], words[lane + 32][tile], words[lane + 64][tile], words[lane + 96][tile]);
    }
}

// For rows that are not whole words.
__global__ void swizzle_bytes(const unsigned char* __restrict__ source, unsigned char* __restrict__ target,
                              int count, int blocks, int columns) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const int row = index / blocks, block = index % blocks;
    target[(row / 128 * columns + block / 4) * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4] = source[index];
}

extern "C" int launch(const void* scales, void* out, int rows, int blocks, cudaStream_t stream) {
    const int columns = (blocks + 3) / 4;
    if (blocks % 4)
        swizzle_bytes<<<(rows * blocks + 255) / 256, 256, 0, stream>>>(
            (const unsigned char*)scales, (unsigned char*)out, rows * blocks, blocks, columns);
    else
        swizzle_words<<<dim3((columns + 31) / 32, (rows + 127) / 128), 256, 0, stream>>>(
            (const unsigned*)scales, (uint4*)out, rows, columns);
    return cudaGetLastError();
}
"""

library = load_inline(
    "nvfp4_swizzle", cpp_sources="", cuda_sources=SOURCE, no_implicit_headers=True, is_python_module=False
)
launch = ctypes.CDLL(library).launch
launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p]


def nvfp4_sf_linear_to_swizzled(scales, out):
    stream = torch.cuda.current_stream().cuda_stream
    if error := launch(scales.data_ptr(), out.data_ptr(), *scales.shape, stream):
        raise RuntimeError(f"The launch failed with CUDA error {error}.")
