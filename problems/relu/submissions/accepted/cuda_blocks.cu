// One pass over the flat tensor. Each thread takes four elements, a block's width apart.

#include <cstdint>
#include <cuda_runtime.h>

constexpr int THREADS = 256, EACH = 4;

__global__ void relu_kernel(const float* __restrict__ x, float* __restrict__ out, int64_t n) {
    const int64_t first = int64_t(blockIdx.x) * THREADS * EACH + threadIdx.x;
#pragma unroll
    for (int step = 0; step < EACH; ++step) {
        const int64_t i = first + step * THREADS;
        if (i < n) out[i] = x[i] > 0.0f ? x[i] : 0.0f;  // NaN is not above zero
    }
}

extern "C" void relu(const float* x, float* out, int64_t n, cudaStream_t stream) {
    const unsigned blocks = (n + THREADS * EACH - 1) / (THREADS * EACH);
    relu_kernel<<<blocks, THREADS, 0, stream>>>(x, out, n);
}
