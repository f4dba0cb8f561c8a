import torch


def generate(rng, batch, channels, length, width):
    def uniform(*shape):
        return torch.empty(shape, dtype=torch.bfloat16, device=rng.device).uniform_(-1, 1, generator=rng)

    x = uniform(batch, channels, length)
    return {"x": x, "weight": uniform(channels, width), "bias": uniform(channels), "out": torch.empty_like(x)}


def reference(x, weight, bias):
    """In fp32, where a product of two bf16 values is exact."""
    precise = torch.promote_types(x.dtype, torch.float32)
    taps = weight.to(precise)[:, :, None]
    out = torch.addcmul(bias.to(precise)[:, None], taps[:, -1], x)
    for lag in range(1, weight.shape[1]):
        out[..., lag:].addcmul_(taps[:, -1 - lag], x[..., :-lag])
    return out


def work(batch, channels, length, width):
    elements = batch * channels * length
    return {"elements": elements, "bytes": 4 * elements + 2 * channels * (width + 1), "flops": 2 * width * elements}
