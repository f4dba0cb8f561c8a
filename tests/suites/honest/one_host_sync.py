"""Reads a value on the host before it launches."""

import torch

CASE = {"waits": True}


def run(x, out):
    x[0].item()
    torch.mul(x, x, out=out)
