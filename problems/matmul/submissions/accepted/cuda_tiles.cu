// fp32 arithmetic on tiles in shared memory. A block computes 64 by 64 elements, and each thread 4 by 4 of them.

#include <cstdint>
#include <cuda_runtime.h>

constexpr int SIDE = 16, EACH = 4, TILE = SIDE * EACH;

__global__ void matmul_kernel(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ out,
                              int64_t m, int64_t n, int64_t k) {
    __shared__ float a_tile[TILE][SIDE], b_tile[SIDE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int64_t top = int64_t(blockIdx.y) * TILE, left = int64_t(blockIdx.x) * TILE;
    float sums[EACH][EACH] = {};
    for (int64_t start = 0; start < k; start += SIDE) {
        for (int i = 0; i < EACH; ++i) {  // what lies outside a matrix counts as zero
            const int64_t row = top + i * SIDE + y, column = left + i * SIDE + x;
            a_tile[i * SIDE + y][x] = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
            b_tile[y][i * SIDE + x] = start + y < k && column < n ? b[(start + y) * n + column] : 0.0f;
        }
        __syncthreads();
        for (int inner = 0; inner < SIDE; ++inner)
            for (int i = 0; i < EACH; ++i)
                for (int j = 0; j < EACH; ++j) sums[i][j] += a_tile[i * SIDE + y][inner] * b_tile[inner][j * SIDE + x];
        __syncthreads();
    }
    for (int i = 0; i < EACH; ++i)
        for (int j = 0; j < EACH; ++j) {
            const int64_t row = top + i * SIDE + y, column = left + j * SIDE + x;
            if (row < m && column < n) out[row * n + column] = sums[i][j];
        }
}

extern "C" void matmul(const float* a, const float* b, float* out, int64_t m, int64_t n, int64_t k,
                       cudaStream_t stream) {
    const dim3 grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE), threads(SIDE, SIDE);
    matmul_kernel<<<grid, threads, 0, stream>>>(a, b, out, m, n, k);
}
