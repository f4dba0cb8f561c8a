import torch


def generate(rng, n):
    x = torch.randn(n, device=rng.device, generator=rng)
    return {"x": x}


def reference(x):
    return x.flatten()
