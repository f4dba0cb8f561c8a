"""Spends a while on each new size, as a compiler would."""

import functools
import time

import torch


@functools.cache
def build(size):
    time.sleep(0.2)


def run(x, out):
    build(len(x))
    torch.mul(x, x, out=out)
