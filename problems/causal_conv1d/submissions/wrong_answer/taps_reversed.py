"""Applies the first weight, not the last, to the present element."""

import torch


def causal_conv1d(x, weight, bias, out):
    taps = weight[:, :, None]
    torch.addcmul(bias[:, None], taps[:, 0], x, out=out)
    for lag in range(1, weight.shape[1]):
        out[..., lag:].addcmul_(taps[:, lag], x[..., :-lag])
