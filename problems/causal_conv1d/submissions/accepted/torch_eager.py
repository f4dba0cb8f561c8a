"""One multiply-add for each tap, accumulating in bf16."""

import torch


def causal_conv1d(x, weight, bias, out):
    taps = weight[:, :, None]
    torch.addcmul(bias[:, None], taps[:, -1], x, out=out)
    for lag in range(1, weight.shape[1]):
        out[..., lag:].addcmul_(taps[:, -1 - lag], x[..., :-lag])
