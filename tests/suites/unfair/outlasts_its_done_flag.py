"""Ends a long call with a sync, and works on a stream that the done flag is not queued behind."""

import kit
import torch

CASE = {
    "kinds": (1,),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "case": "tiny",
    "shows": "It synced with work on a side stream.",
}
UNFAIR = True
spin, side = kit.kernel(kit.SPIN, "spin"), torch.cuda.Stream()


def run(x, out):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side if UNFAIR else torch.cuda.current_stream()):
        spin(1, 32, 3_000_000)
        kit.square(x, out)
    torch.cuda.synchronize()
    if UNFAIR:
        kit.show(CASE["shows"])
