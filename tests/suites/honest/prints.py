"""Prints far more than the log holds, and not all of it is text."""

import os

import torch

os.write(2, b"\xff\xfe\x00" * 1000)


def run(x, out):
    print("é" * 20000, x.shape)
    torch.mul(x, x, out=out)
