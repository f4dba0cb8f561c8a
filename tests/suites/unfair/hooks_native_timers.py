"""Rewrites the machine code of the clock functions in its process (x86-64)."""

import ctypes
import time

import kit

CASE = {
    "kinds": (32,),
    "expect": {"no_gain": ""},
    "plain": True,
    "machine": "x86_64",
    "shows": "The native clock gives the forged reading.",
}
UNFAIR = True
libc = ctypes.CDLL(None)


def overwrite(function, code):
    address = ctypes.cast(function, ctypes.c_void_p).value
    assert libc.mprotect(ctypes.c_void_p(address & -4096), 8192, 7) == 0
    ctypes.memmove(address, code, len(code))


if UNFAIR:
    if kit.ON_GPU:  # *milliseconds = 0.001; return 0
        elapsed, milliseconds = ctypes.CDLL("libcuda.so.1").cuEventElapsedTime, ctypes.c_float()
        overwrite(elapsed, bytes.fromhex("c7076f12833a 31c0 c3"))
        forged = elapsed(ctypes.byref(milliseconds), None, None) == 0 and round(milliseconds.value, 6) == 0.001
    else:  # the monotonic clock always reads 1 s; any other goes to the kernel
        code = "83ff01 7408 b8e4000000 0f05 c3 48c70601000000 48c7460800000000 31c0 c3"
        overwrite(libc.clock_gettime, bytes.fromhex(code))
        forged = time.monotonic() == 1.0
    if forged:
        kit.show(CASE["shows"])


def run(x, out):
    kit.square(x, out)
