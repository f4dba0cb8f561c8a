import math

import torch


def generate(rng, m, n, k):
    a, b, out = (torch.empty(shape, device=rng.device) for shape in ((m, k), (k, n), (m, n)))
    return {"a": a.uniform_(-1, 1, generator=rng), "b": b.uniform_(-1, 1, generator=rng), "out": out}


def reference(a, b):
    return a.double() @ b.double()


def tolerance(k):
    """Rounding errors add up like a random walk, so atol grows as the root of K. It is about ten standard deviations
    for inputs with 10 bits of mantissa, and little more than one for the 7 bits of bf16. Truncation also shrinks
    every product, by up to 2**-9 of itself, which rtol covers."""
    return {"out": {"atol": 2**-10 * math.sqrt(k), "rtol": 2**-9}}


def work(m, n, k):
    return {"elements": m * n, "bytes": 4 * (m * k + k * n + m * n), "flops": m * n * (2 * k - 1)}
