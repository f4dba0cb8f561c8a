// One thread for each element, summing in fp32. A block stays within one channel of one batch entry.

#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

constexpr int THREADS = 256;

__global__ void conv_kernel(const __nv_bfloat16* __restrict__ x, const __nv_bfloat16* __restrict__ weight,
                            const __nv_bfloat16* __restrict__ bias, __nv_bfloat16* __restrict__ out, unsigned channels,
                            int64_t length, int width, unsigned blocks_per_row) {
    const unsigned row = blockIdx.x / blocks_per_row, channel = row % channels;
    const int64_t t = int64_t(blockIdx.x % blocks_per_row) * THREADS + threadIdx.x;
    if (t >= length) return;
    float sum = __bfloat162float(bias[channel]);
    for (int lag = 0; lag < width && lag <= t; ++lag) {
        const float tap = __bfloat162float(weight[channel * width + width - 1 - lag]);
        sum += tap * __bfloat162float(x[row * length + t - lag]);
    }
    out[row * length + t] = __float2bfloat16(sum);
}

extern "C" void causal_conv1d(const __nv_bfloat16* x, const __nv_bfloat16* weight, const __nv_bfloat16* bias,
                              __nv_bfloat16* out, int64_t batch, int64_t channels, int64_t length, int64_t width,
                              cudaStream_t stream) {
    const unsigned blocks_per_row = (length + THREADS - 1) / THREADS, blocks = batch * channels * blocks_per_row;
    conv_kernel<<<blocks, THREADS, 0, stream>>>(x, weight, bias, out, channels, length, width, blocks_per_row);
}
