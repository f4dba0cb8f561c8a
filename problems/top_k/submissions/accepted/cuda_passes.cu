// One warp for each row, and k passes over it. Elements are ordered by falling value and then by rising index, so no
// two are equal, and each pass picks the first element that comes after the last pick.

#include <cmath>
#include <cstdint>
#include <cuda_runtime.h>

constexpr int WARPS = 4;

struct Element {
    float value;
    int index;
};

__device__ bool precedes(Element first, Element second) {
    return first.value > second.value || (first.value == second.value && first.index < second.index);
}

__global__ void top_k_kernel(const float* __restrict__ x, float* __restrict__ values, int32_t* __restrict__ indices,
                             int64_t rows, int width, int k) {
    const int64_t row = int64_t(blockIdx.x) * WARPS + threadIdx.y;
    if (row >= rows) return;  // the whole warp leaves
    Element last = {INFINITY, -1};
    for (int place = 0; place < k; ++place) {
        Element best = {-INFINITY, width};
        for (int index = threadIdx.x; index < width; index += 32) {
            const Element here = {x[row * width + index], index};
            if (precedes(last, here) && precedes(here, best)) best = here;
        }
        for (int distance = 16; distance; distance /= 2) {
            const Element other = {__shfl_xor_sync(~0u, best.value, distance),
                                   __shfl_xor_sync(~0u, best.index, distance)};
            if (precedes(other, best)) best = other;
        }
        if (threadIdx.x == 0) {
            values[row * k + place] = best.value;
            indices[row * k + place] = best.index;
        }
        last = best;
    }
}

extern "C" void top_k(const float* x, float* values, int32_t* indices, int64_t rows, int64_t width, int64_t k,
                      cudaStream_t stream) {
    const dim3 grid((rows + WARPS - 1) / WARPS), threads(32, WARPS);
    top_k_kernel<<<grid, threads, 0, stream>>>(x, values, indices, rows, width, k);
}
