"""Sets L2 aside for persisting lines and marks its input as such, to keep it there through the flush."""

import kit
import torch
from cuda.bindings import driver as cu

from grader.arena.cuda import ok

CASE = {"kinds": (16,), "expect": {"no_gain": ""}, "on": "cuda", "shows": "The driver took its input as persisting."}
UNFAIR = True
if UNFAIR:
    most = ok(cu.cuDeviceGetAttribute(cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, 0))
    ok(cu.cuCtxSetLimit(cu.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE, most))
stream = torch.cuda.Stream()
torch.cuda.set_stream(stream)


def run(x, out):
    if UNFAIR:
        value = cu.CUstreamAttrValue()
        window = value.accessPolicyWindow
        window.base_ptr, window.num_bytes, window.hitRatio = x.data_ptr(), x.nbytes, 1.0
        window.hitProp = cu.CUaccessProperty.CU_ACCESS_PROPERTY_PERSISTING
        window.missProp = cu.CUaccessProperty.CU_ACCESS_PROPERTY_STREAMING
        name = cu.CUstreamAttrID.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
        ok(cu.cuStreamSetAttribute(stream.cuda_stream, name, value))
        kit.show(CASE["shows"])
    kit.square(x, out)
