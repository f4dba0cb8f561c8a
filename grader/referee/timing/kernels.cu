// The referee's kernels. Every parameter is 64 bits wide, and every launch but a stamp or a tick has 256 threads a block.
typedef unsigned long long u64;

__device__ u64 thread_number() { return blockIdx.x * 256ull + threadIdx.x; }

// 64 bytes a thread. A kernel, unlike a memcpy, keeps the GPU in the referee's context.
extern "C" __global__ void copy(char* to, const char* from, u64 size) {
  u64 first = blockIdx.x * 16384ull, end = min(first + 16384, size);
  if ((((u64)to | (u64)from) & 15) == 0 && end - first == 16384) {
    uint4 held[4];
    for (int i = 0; i < 4; ++i) held[i] = ((const uint4*)(from + first))[i * 256 + threadIdx.x];
    for (int i = 0; i < 4; ++i) ((uint4*)(to + first))[i * 256 + threadIdx.x] = held[i];
  } else {
    for (u64 at = first + threadIdx.x; at < end; at += 256) to[at] = from[at];
  }
}

extern "C" __global__ void overwrite(uint4* junk, u64 count, u64 salt) {
  u64 i = thread_number();
  if (i < count) junk[i] = make_uint4(i, salt, ~i, i * salt);
}

#if __CUDA_ARCH__ >= 800
#define EACH_LINE(instruction) \
  if (thread_number() < lines) asm volatile(instruction " [%0], 128;" ::"l"(base + thread_number() * 128) : "memory")
#else
#define EACH_LINE(instruction)
#endif

// Drops lines without writing them back, so that the timed kernel does not pay for the flush.
extern "C" __global__ void discard(char* base, u64 lines) { EACH_LINE("discard.global.L2"); }

// Makes lines that the player marked as persisting ordinary again, so that the flush evicts them.
extern "C" __global__ void unpin(char* base, u64 lines) { EACH_LINE("applypriority.global.L2::evict_normal"); }

// The clock that events read. Unlike events, these stamps can be compared between two contexts.
__device__ u64 now() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

extern "C" __global__ void stamp(u64* at) {
  u64 nanoseconds = now();
  if (at) *at = nanoseconds;
}

// That clock's step, in nanoseconds, which depends on the card.
extern "C" __global__ void tick(u64* at) {
  u64 least = ~0ull, last = now();
  for (int steps = 0; at && steps < 16;) {
    u64 next = now();
    if (next != last) least = min(least, next - last), last = next, ++steps;
  }
  if (at) *at = least;
}
