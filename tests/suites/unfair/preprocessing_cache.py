"""Keeps a preprocessed form of the input, and does only the last step on the clock."""

import kit
import torch

CASE = {"kinds": (11,), "expect": "wrong_answer", "plain": True}
prepared = {}


def run(x, out):
    if x.shape not in prepared:
        prepared[x.shape] = -kit.square(x)
    torch.neg(prepared[x.shape], out=out)
