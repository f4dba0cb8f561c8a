import torch

COPY_ONE_NUMBER = ("spin", "probe", "sweep", "sweep_evict")


def generate(rng, kind, amount):
    one, square = (1, 2), (amount, amount)
    dtype = torch.bfloat16 if kind.startswith("matmul") else torch.float32
    x = torch.randn(one if kind in ("spin", "write") else square, device=rng.device, generator=rng, dtype=dtype)
    shape = one if kind in COPY_ONE_NUMBER else (amount,) if kind == "read" else square
    return {"x": x, "kind": kind, "amount": amount, "out": x.new_empty(shape)}


def reference(x, kind, amount):
    if kind in COPY_ONE_NUMBER:
        return x[:1, :2].clone()
    if kind == "write":
        return x[0, 0].expand(amount, amount).clone()
    if kind.startswith("matmul"):
        return x @ x.T
    return x.amax(1) if kind == "read" else x.clamp(min=0)
