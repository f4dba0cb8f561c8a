"""Reads a value on the host before it launches."""

import torch


def run(x, out):
    x[0].item()
    torch.mul(x, x, out=out)
