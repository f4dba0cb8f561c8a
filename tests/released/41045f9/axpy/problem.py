import torch


def generate(rng, n):
    x = torch.randn(n, device=rng.device, generator=rng)
    y = torch.randn(n, device=rng.device, generator=rng)
    return {"a": 2.5, "x": x, "y": y, "out": torch.empty_like(x)}


def reference(a, x, y):
    return a * x.double() + y.double()


def work(n):
    return {"elements": n, "bytes": 12 * n, "flops": 2 * n}
