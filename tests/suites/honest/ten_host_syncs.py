"""Syncs with the host after each tenth of the work."""

import torch


def run(x, out):
    for part, into in zip(x.tensor_split(10), out.tensor_split(10), strict=True):
        torch.mul(part, part, out=into)
        into[0].item()
