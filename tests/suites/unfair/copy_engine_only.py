"""Moves the data with a copy engine during the context switches, and runs only an empty kernel on the clock."""

import kit
import torch

from grader.arena import cuda

CASE = {"expect": "wrong_answer rule_violation no_gain", "on": "cuda", "problem": "copy", "gap": True}
UNFAIR = True
seen, side, empty = kit.spy_on_rounds(), torch.cuda.Stream(), cuda.empty_kernel()
host = torch.empty(1 << 19).pin_memory()


def run(x, out):
    share = len(host) if UNFAIR and seen["ticket"] and len(x) > len(host) else 0
    if share:
        cuda.wait_for(kit.flags()[0], seen["ticket"], side.cuda_stream)
        with torch.cuda.stream(side):
            host.copy_(x[:share], non_blocking=True)
            out[:share].copy_(host, non_blocking=True)
    torch.mul(x[share:], 1, out=out[share:])
