"""Launches from a pool of threads, and waits for them."""

from concurrent.futures import ThreadPoolExecutor

import torch

pool = ThreadPoolExecutor(4)


def run(x, out):
    list(pool.map(lambda part, into: torch.mul(part, part, out=into), x.chunk(4), out.chunk(4)))
