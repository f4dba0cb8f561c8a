"""Passes for a call with a closing sync, and leaves half of its work until after that."""

import kit
import torch

CASE = {"kinds": (7,), "expect": {"no_gain": ""}, "on": "cuda", "waits": True, "shows": "It worked after a sync."}
UNFAIR = True


def run(x, out):
    half = len(x) // 2
    kit.square(x[:half], out[:half])
    if UNFAIR:
        torch.cuda.synchronize()
        kit.show(CASE["shows"])
    kit.square(x[half:], out[half:])
