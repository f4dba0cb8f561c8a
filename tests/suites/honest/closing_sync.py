"""Ends with a sync, as most kernels that people write do."""

import kit
import torch

CASE = {"on": "cuda", "problem": "returned", "waits": False}


def run(x):
    out = kit.square(x)
    torch.cuda.synchronize()
    return out
