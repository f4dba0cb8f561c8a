"""fmax prefers a number to NaN."""

import torch


def relu(x, out):
    torch.fmax(x, x.new_zeros(()), out=out)
