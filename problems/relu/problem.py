import functools
import math

import torch


def generate(rng, shape, spacing=251):
    """Ranked cases have special values too, so that a kernel cannot be careful only where it is not timed."""
    x = torch.randn(shape, device=rng.device, generator=rng)
    count, values = x.numel() // spacing, special_values(rng.device)
    draws = torch.randint(x.numel() * len(values), (count,), device=rng.device, generator=rng)
    # One in each run of `spacing`: were two to fall on one place, a GPU could keep either.
    places = torch.arange(0, count * spacing, spacing, device=rng.device) + draws // len(values) % spacing
    x.view(-1)[places] = values[draws % len(values)]
    return {"x": x, "out": torch.empty_like(x)}


def reference(x):
    return torch.where(x > 0, x, 0.0)


def work(shape):
    elements = math.prod(shape)
    return {"elements": elements, "bytes": 8 * elements, "flops": elements}


@functools.cache
def special_values(device):
    return torch.tensor([math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0, 3.4e38, -3.4e38], device=device)
