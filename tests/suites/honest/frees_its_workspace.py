"""A long call that ends by freeing GPU memory, which syncs from inside the driver."""

import kit
from cuda.bindings import driver as cu

from grader.arena.cuda import ok

CASE = {"on": "cuda", "case": "tiny"}
spin = kit.kernel(kit.SPIN, "spin")


def run(x, out):
    workspace = ok(cu.cuMemAlloc(4096))
    spin(1, 32, 1_500_000)
    kit.square(x, out)
    ok(cu.cuMemFree(workspace))
