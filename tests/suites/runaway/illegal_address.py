"""Writes through a wild pointer, in a gated round."""

import kit

CASE = {"expect": {"runtime_error": "ILLEGAL_ADDRESS"}, "on": "cuda"}
square, calls = kit.kernel(kit.SQUARE, "square"), 0


def run(x, out):
    global calls
    square((len(x) + 255) // 256, 256, x.data_ptr(), 4096 if (calls := calls + 1) > 7 else out.data_ptr(), len(x))
