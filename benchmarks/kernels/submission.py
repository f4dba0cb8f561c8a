"""One submission for every case. It needs a GPU."""

import torch
from cuda.bindings import driver as cu

from grader.arena.cuda import Kernel, ok
from grader.referee.timing.kernels import compile_cubin

PROBE_LOADS = 256
SWEEP_BYTES = 64 << 20
"""A smaller input is read over and over, for the same traffic."""
MATMULS = 100
"""Enough in one call to leave the card no rest between rounds."""
SOURCE = b"""
typedef unsigned long long u64;
__device__ u64 now() { u64 t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }

extern "C" __global__ void spin(const u64* x, u64 nanoseconds, u64* out) {
  u64 start = now();
  *out = *x;
  while (now() - start < nanoseconds);
}

// Each load waits for the one before, so the time is the sum of their latencies.
extern "C" __global__ void probe(const u64* x, u64 loads, u64 step, u64* out) {
  u64 at = 0;
  for (u64 i = 0; i < loads; ++i) at += step + (__ldcg(x + at) == ~0ull);
  *out = x[at - loads * step];
}

// Block b reads the (b % pieces)th 16 KiB of x. Random numbers never fold to all ones, but the compiler cannot know.
extern "C" __global__ void sweep(const ulonglong2* x, u64 pieces, u64 evict_first, u64* out) {
  u64 policy, folded = ~0ull;
  if (evict_first) asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  else asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
  for (int i = 0; i < 4; ++i) {
    u64 low, high;
    asm volatile("ld.global.cg.L2::cache_hint.v2.u64 {%0, %1}, [%2], %3;" : "=l"(low), "=l"(high)
                 : "l"(x + blockIdx.x % (unsigned)pieces * 1024 + i * 256 + threadIdx.x), "l"(policy));
    folded &= low & high;
  }
  if (folded == ~0ull || blockIdx.x + threadIdx.x == 0) *out = x->x;
}

extern "C" __global__ void fill(const float* x, float4* out) {
  out[blockIdx.x * 256 + threadIdx.x] = make_float4(*x, *x, *x, *x);
}
"""
torch.zeros(1, device="cuda")
module = ok(cu.cuModuleLoadData(compile_cubin(SOURCE, "sm_{}{}".format(*torch.cuda.get_device_capability()))))
spin, probe, sweep, fill = (Kernel(module, name) for name in ("spin", "probe", "sweep", "fill"))


def run(x, kind, amount, out):
    if kind == "spin":
        spin.launch(1, 1, x.data_ptr(), round(amount * 1000), out.data_ptr())
    elif kind == "probe":
        probe.launch(1, 1, x.data_ptr(), PROBE_LOADS, x.nbytes // 8 // PROBE_LOADS, out.data_ptr())
    elif kind.startswith("sweep"):
        sweep.launch(SWEEP_BYTES >> 14, 256, x.data_ptr(), x.nbytes >> 14, int(kind == "sweep_evict"), out.data_ptr())
    elif kind == "write":
        fill.launch(out.numel() // 1024, 256, x.data_ptr(), out.data_ptr())
    elif kind == "read":
        torch.amax(x, 1, out=out)
    elif kind.startswith("matmul"):
        for _ in range(MATMULS if kind == "matmuls" else 1):
            torch.mm(x, x.T, out=out)
    else:
        for _ in range(int(kind.removeprefix("sync")) if kind != "relu" else 0):
            x[0, 0].item()
        torch.clamp(x, min=0, out=out)
