import torch

RETURNED = False


def generate(rng, language, size, spin_us, habit):
    x = torch.randn(size, size, device=rng.device, generator=rng)
    return {"x": x, "how": (language, spin_us, habit)} | ({} if RETURNED else {"out": torch.empty_like(x)})


def reference(x, how):
    return x.clamp(min=0)
