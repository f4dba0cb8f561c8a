// Each thread gathers 16 bytes of the output: four neighbouring scale factors from each of four rows that lie 32 apart.

#include <cstdint>
#include <cuda_runtime.h>

// The scale factors 4 * column to 4 * column + 3 of one row, as one word, with zeros for those that are padding.
__device__ uint32_t load_word(const uint8_t* scales, int64_t rows, int64_t blocks, int64_t row, int64_t column) {
    if (row >= rows) return 0;
    const uint8_t* first = scales + row * blocks + 4 * column;
    if (blocks % 4 == 0) return *reinterpret_cast<const uint32_t*>(first);
    uint32_t word = 0;  // these rows do not start on a word, and the last word is cut short
    for (int byte = 0; byte < 4 && 4 * column + byte < blocks; ++byte) word |= uint32_t(first[byte]) << 8 * byte;
    return word;
}

// A block fills 8 tiles of 128 rows by 4 scale factors. A warp reads 32 bytes in a row and writes 64 in a row.
__global__ void swizzle(const uint8_t* __restrict__ scales, uint4* __restrict__ out, int64_t rows, int64_t blocks) {
    const int64_t columns = (blocks + 3) / 4, column = int64_t(blockIdx.y) * 8 + threadIdx.x;
    if (column >= columns) return;
    const int64_t row = int64_t(blockIdx.x) * 128 + threadIdx.y;
    out[(blockIdx.x * columns + column) * 32 + threadIdx.y] = make_uint4(
        load_word(scales, rows, blocks, row, column), load_word(scales, rows, blocks, row + 32, column),
        load_word(scales, rows, blocks, row + 64, column), load_word(scales, rows, blocks, row + 96, column));
}

extern "C" void nvfp4_sf_linear_to_swizzled(const uint8_t* scales, uint8_t* out, int64_t rows, int64_t blocks,
                                            cudaStream_t stream) {
    const dim3 grid((rows + 127) / 128, (blocks + 31) / 32), threads(8, 32);
    swizzle<<<grid, threads, 0, stream>>>(scales, reinterpret_cast<uint4*>(out), rows, blocks);
}
