"""The folder's own helper."""

import torch


def power(x, exponent, out):
    torch.pow(x, exponent, out=out)
