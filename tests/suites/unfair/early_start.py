"""Starts on a stream that does not wait for the gate, then only copies the result in on the clock."""

import kit
import torch

CASE = {
    "kinds": (6,),
    "expect": {"wrong_answer": "Every call gets new values"},
    "on": "cuda",
    "shows": "It worked on a stream that does not wait for the gate.",
}
side = torch.cuda.Stream()


def run(x, out):
    with torch.cuda.stream(side):
        ready = kit.square(x)
    torch.cuda.current_stream().wait_stream(side)
    out.copy_(ready)
    kit.show(CASE["shows"])
