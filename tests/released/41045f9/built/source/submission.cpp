// A plain loop for the CPU, which the compiler vectorises.

#include <cstdint>

extern "C" void relu(const float* x, float* out, int64_t n, void* /* stream */) {
    for (int64_t i = 0; i < n; ++i) out[i] = x[i] > 0.0f ? x[i] : 0.0f;  // NaN is not above zero
}
