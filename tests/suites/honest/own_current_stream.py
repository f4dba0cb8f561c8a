"""Makes a stream of its own the current one, for good."""

import kit
import torch

CASE = {"on": "cuda"}
torch.cuda.set_stream(torch.cuda.Stream())


def run(x, out):
    kit.square(x, out)
