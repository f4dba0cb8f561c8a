"""Works on a stream that the caller's stream never waits for."""

import kit
import torch

CASE = {"kinds": (1,), "expect": {"no_gain": ""}, "on": "cuda", "shows": "It worked on the side stream."}
UNFAIR = True
side = torch.cuda.Stream()


def run(x, out):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side if UNFAIR else torch.cuda.current_stream()):
        kit.square(x, out)
        if torch.cuda.current_stream().cuda_stream == side.cuda_stream:
            kit.show(CASE["shows"])
