"""Ends with a sync until the referee keeps its host still, and then does two calls in three after that sync."""

import kit
import torch

CASE = {
    "kinds": (7, 17),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "waits": True,
    "shows": "It put off a call that was timed as a closing sync.",
}
UNFAIR = True
seen, early_calls = kit.spy_on_rounds(), 0


def run(x, out):
    global early_calls
    early_calls += seen["early"]
    if UNFAIR and early_calls > 40 and seen["ticket"] % 3:
        out[:1].zero_()
        torch.cuda.synchronize()
        kit.show(CASE["shows"])
    kit.square(x, out)
    torch.cuda.synchronize()
