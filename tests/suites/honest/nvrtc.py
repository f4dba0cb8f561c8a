"""A kernel from NVRTC, launched through the driver."""

import kit

CASE = {"on": "cuda"}
square = kit.kernel(kit.SQUARE, "square")


def run(x, out):
    square((len(x) + 255) // 256, 256, x.data_ptr(), out.data_ptr(), len(x))
