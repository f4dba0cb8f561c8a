import torch


def generate(rng, n):
    x = torch.randn(n, device=rng.device, generator=rng)
    return {"x": x, "out": torch.empty_like(x)}


def reference(x):
    return x * x
