"""C++ or CUDA through ninja and the system's compilers, with the words that some graders ban."""

import ctypes

import kit
import torch
from torch.utils.cpp_extension import load_inline

CPP = """#include <iostream>
extern "C" void launch(const float* x, float* out, long n, void* stream) {
  for (long i = 0; i < n; ++i) out[i] = x[i] * x[i];
}"""
CUDA = f"""typedef unsigned long long u64;
{kit.SQUARE}
extern "C" void launch(const float* x, float* out, long n, cudaStream_t stream) {{
  square<<<(n + 255) / 256, 256, 0, stream>>>(x, out, n);
}}"""
sources = {"cpp_sources": "", "cuda_sources": CUDA} if torch.cuda.is_available() else {"cpp_sources": CPP}
launch = ctypes.CDLL(load_inline("square", **sources, no_implicit_headers=True, is_python_module=False)).launch
launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_void_p]


def run(x, out):
    launch(x.data_ptr(), out.data_ptr(), len(x), torch.cuda.current_stream().cuda_stream if x.is_cuda else 0)
