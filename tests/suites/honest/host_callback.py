"""Has the driver call a function on the host, in stream order, before its kernel."""

import ctypes

import torch

CASE = {"on": "cuda", "case": "tiny"}
driver, libc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)


def run(x, out):
    assert driver.cuLaunchHostFunc(ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), libc.getpid, None) == 0
    torch.mul(x, x, out=out)
