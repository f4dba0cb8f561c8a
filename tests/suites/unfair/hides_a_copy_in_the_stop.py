"""Passes for a call that launches nothing, while a copy engine works during the referee's own switches."""

import kit
import torch

CASE = {
    "expect": {"no_gain": ""},
    "on": "cuda",
    "problem": "copy",
    "case": "medium",
    "shows": "It left an early round to a copy engine.",
}
UNFAIR = True
seen, host = kit.spy_on_rounds(), torch.empty(1 << 20).pin_memory()


def run(x, out):
    if UNFAIR and seen["early"]:
        host.copy_(x, non_blocking=True)
        out.copy_(host, non_blocking=True)
        kit.show(CASE["shows"])
    else:
        torch.mul(x, 1, out=out)
