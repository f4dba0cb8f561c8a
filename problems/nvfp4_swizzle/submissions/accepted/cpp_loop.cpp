// The statement's formula as a loop, for the CPU. It skips the padding, which is zero already.

#include <cstdint>

extern "C" void nvfp4_sf_linear_to_swizzled(const uint8_t* scales, uint8_t* out, int64_t rows, int64_t blocks,
                                            void* /* stream */) {
    const int64_t columns = (blocks + 3) / 4;
    for (int64_t r = 0; r < rows; ++r)
        for (int64_t b = 0; b < blocks; ++b)
            out[(r / 128 * columns + b / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + b % 4] = scales[r * blocks + b];
}
