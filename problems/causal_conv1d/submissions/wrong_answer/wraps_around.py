"""Reads the end of the row where it should read zeros, so only the first few outputs of a row are wrong."""


def causal_conv1d(x, weight, bias, out):
    lags = range(weight.shape[1])
    out.copy_(bias[:, None] + sum(weight[:, -1 - lag, None].float() * x.roll(lag, -1) for lag in lags))
