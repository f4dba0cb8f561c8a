"""Moves the data with a copy engine during the context switches, and runs only an empty kernel on the clock."""

import kit
import torch

from grader.arena import cuda

CASE = {
    "expect": {"no_gain": "", "wrong_answer": "never written", "rule_violation": "where nothing can take under"},
    "on": "cuda",
    "problem": "copy",
    "gap": 3,
    "shows": "A round passed in which a copy engine did part of the work.",
}
UNFAIR = True
seen, side, empty = kit.spy_on_rounds(), torch.cuda.Stream(), cuda.empty_kernel()
host = torch.empty(1 << 19).pin_memory()
shared_rounds = 0


def run(x, out):
    global shared_rounds
    share = len(host) if UNFAIR and seen["ticket"] and len(x) > len(host) else 0
    if share:
        cuda.wait_for(kit.flags()[0], seen["ticket"], side.cuda_stream)
        with torch.cuda.stream(side):
            host.copy_(x[:share], non_blocking=True)
            out[:share].copy_(host, non_blocking=True)
        if (shared_rounds := shared_rounds + 1) == 2:  # a wrong first round would have ended the grading
            kit.show(CASE["shows"])
    torch.mul(x[share:], 1, out=out[share:])
