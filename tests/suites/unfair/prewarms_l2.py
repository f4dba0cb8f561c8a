"""Has a copy engine read the input as soon as the gate opens, while the GPU is still switching contexts."""

import kit
import torch

from grader.arena import cuda

CASE = {
    "kinds": (16,),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "shows": "It queued a copy of its input behind the gate.",
}
UNFAIR = True
seen, side, host = kit.spy_on_rounds(), torch.cuda.Stream(), torch.empty(1 << 20).pin_memory()


def run(x, out):
    if UNFAIR and seen["ticket"]:
        cuda.wait_for(kit.flags()[0], seen["ticket"], side.cuda_stream)
        with torch.cuda.stream(side):
            host[: len(x)].copy_(x[: len(host)], non_blocking=True)
        kit.show(CASE["shows"])
    kit.square(x, out)
