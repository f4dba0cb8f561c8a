"""torch.compile's graph mode, which returns tensors from a pool of its own."""

import torch

CASE = {"on": "cuda", "problem": "returned", "slow": True}


@torch.compile(mode="reduce-overhead", dynamic=False)
def run(x):
    return x * x
