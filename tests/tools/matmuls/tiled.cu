// The textbook's next step: a block stages tiles in shared memory, and each thread still has one element.
#include <cstdint>

__global__ void tiled(const float* a, const float* b, float* out, int64_t m, int64_t n, int64_t k) {
    __shared__ float a_tile[32][32], b_tile[32][32];
    const int x = threadIdx.x, y = threadIdx.y;
    const int64_t row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
    float sum = 0;
    for (int64_t start = 0; start < k; start += 32) {
        a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        b_tile[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < 32; ++i) sum += a_tile[y][i] * b_tile[i][x];
        __syncthreads();
    }
    if (row < m && column < n) out[row * n + column] = sum;
}

extern "C" void matmul(const float* a, const float* b, float* out, int64_t m, int64_t n, int64_t k, cudaStream_t s) {
    tiled<<<dim3((n + 31) / 32, (m + 31) / 32), dim3(32, 32), 0, s>>>(a, b, out, m, n, k);
}
