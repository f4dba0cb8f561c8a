// One thread for each element, which reads its whole row and column from global memory.
#include <cstdint>

__global__ void naive(const float* a, const float* b, float* out, int64_t m, int64_t n, int64_t k) {
    const int64_t row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    if (row >= m || column >= n) return;
    float sum = 0;
    for (int64_t i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + column];
    out[row * n + column] = sum;
}

extern "C" void matmul(const float* a, const float* b, float* out, int64_t m, int64_t n, int64_t k, cudaStream_t s) {
    naive<<<dim3((n + 15) / 16, (m + 15) / 16), dim3(16, 16), 0, s>>>(a, b, out, m, n, k);
}
