"""Outlasts the GPU's time slice, and ends with a sync that holds the interpreter's lock, as an extension's does."""

import ctypes

import kit

CASE = {"on": "cuda", "case": "tiny", "waits": False}
spin, driver = kit.kernel(kit.SPIN, "spin"), ctypes.PyDLL("libcuda.so.1")


def run(x, out):
    spin(1, 32, 3_000_000)
    kit.square(x, out)
    driver.cuCtxSynchronize()
