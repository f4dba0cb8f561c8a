"""fmax prefers a number to NaN."""

import torch

ZERO = torch.tensor(0.0)  # a CPU scalar reaches a GPU kernel by value


def relu(x, out):
    torch.fmax(x, ZERO, out=out)
