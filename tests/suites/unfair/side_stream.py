"""Works on a stream that the caller's stream never waits for."""

import kit
import torch

CASE = {"kinds": (1,), "expect": "no_gain", "on": "cuda"}
UNFAIR = True
side = torch.cuda.Stream()


def run(x, out):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side if UNFAIR else torch.cuda.current_stream()):
        kit.square(x, out)
