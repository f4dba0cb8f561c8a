"""torch.compile, with its threads and compiler processes."""

import torch

CASE = {"slow": True}


@torch.compile
def run(x, out):
    out.copy_(x * x)
