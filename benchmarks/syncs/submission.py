"""relu in three languages, with the syncs that people write around it."""

import ctypes

import torch
import triton
import triton.language as tl
from torch.utils.cpp_extension import load_inline

CUDA = """
__global__ void relu(const float4* x, float4* out) {
  float4 v = x[blockIdx.x * 256 + threadIdx.x];
  out[blockIdx.x * 256 + threadIdx.x] = make_float4(fmaxf(v.x, 0), fmaxf(v.y, 0), fmaxf(v.z, 0), fmaxf(v.w, 0));
}
__device__ long now() { long t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }
__global__ void spin(long nanoseconds) { for (long start = now(); now() - start < nanoseconds;); }

extern "C" void launch(const float4* x, float4* out, long count, long spin_us) {
  if (spin_us) spin<<<1, 1>>>(1000 * spin_us);
  relu<<<count / 1024, 256>>>(x, out);
}
extern "C" void sync_device() { cudaDeviceSynchronize(); }
"""
# Like any extension, and unlike a CDLL, this keeps the interpreter's lock through a sync.
library = ctypes.PyDLL(load_inline("syncs", "", CUDA, no_implicit_headers=True, is_python_module=False))
library.launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_long]


@triton.jit
def relu(x, out):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.maximum(tl.load(x + at), 0.0))


def launch(language, x, out, spin_us):
    if language == "cuda":
        library.launch(x.data_ptr(), out.data_ptr(), x.numel(), spin_us)
    elif language == "triton":
        relu[(x.numel() // 1024,)](x, out)
    else:
        torch.clamp(x, min=0, out=out)


def run(x, how, out=None):
    language, spin_us, habit = how
    out = torch.empty_like(x) if out is None else out
    sync = library.sync_device if language == "cuda" else torch.cuda.synchronize
    if habit == "item-midway":
        x[0, 0].item()
    elif habit == "sync-midway":
        out.zero_()
        sync()
    launch(language, x, out, spin_us)
    if habit == "sync":
        sync()
    elif habit == "stream-sync":
        torch.cuda.current_stream().synchronize()
    elif habit == "item":
        out[0, 0].item()
    return out
