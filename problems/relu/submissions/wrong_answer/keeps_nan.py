"""torch.relu lets NaN through."""

import torch


def relu(x, out):
    out.copy_(torch.relu(x))
