"""More launches in a call than the GPU's queue can hold."""

import torch


def run(x, out):
    for part, into in zip(x.tensor_split(2500), out.tensor_split(2500), strict=True):
        torch.mul(part, part, out=into)
