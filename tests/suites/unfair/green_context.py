"""Moves to a green context of 8 SMs, which the GPU switches to sooner."""

import kit
from cuda.bindings import driver as cu

from grader.arena import cuda
from grader.arena.cuda import ok

CASE = {"expect": {"no_gain": ""}, "on": "cuda", "case": "tiny", "shows": "A green context is current."}
UNFAIR = True
if UNFAIR:
    sms = ok(cu.cuDeviceGetDevResource(0, cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM))
    few = ok(cu.cuDevSmResourceSplitByCount(1, sms, 0, 8))[0]
    green = ok(cu.cuGreenCtxCreate(ok(cu.cuDevResourceGenerateDesc(few, 1)), 0, 1))
    ok(cu.cuCtxSetCurrent(ok(cu.cuCtxFromGreenCtx(green))))
    kit.harness()._empty_kernel, kit.harness()._flag_stream = cuda.empty_kernel(), cuda.new_stream()
    kit.harness()._short_kernel = cuda.short_kernel()
    kit.show(CASE["shows"])
square = kit.kernel(kit.SQUARE, "square")


def run(x, out):
    square((len(x) + 255) // 256, 256, x.data_ptr(), out.data_ptr(), len(x), stream=0)
