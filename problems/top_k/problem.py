import math

import torch


def generate(rng, rows, width, k, tied_every=8):
    """Ranked cases have rows of ties too, so that a kernel cannot be careful only where it is not timed."""
    x = torch.randn(rows, width, device=rng.device, generator=rng)
    x[tied_every - 1 :: tied_every].round_()
    return {"x": x, "values": x.new_empty(rows, k), "indices": x.new_empty(rows, k, dtype=torch.int32)}


def reference(x, k):
    values, indices = x.topk(k)
    return values, indices.int()


def check(answer, x):
    """The values have matched the reference's. Any indices that are distinct and point at them are right."""
    values, indices = answer["values"], answer["indices"]
    safe = indices.clamp(0, x.shape[1] - 1)  # on a GPU, gathering out of range would end the referee
    ordered, origin = safe.sort()
    outside, astray = safe != indices, x.gather(1, safe.long()) != values
    repeats = ordered[:, 1:] == ordered[:, :-1]
    if not ((outside | astray).any() | repeats.any()):
        return None
    repeated = torch.zeros_like(outside).scatter_(1, origin[:, 1:], repeats)
    faults = {"are out of range": outside, "do not point at their values": astray, "repeat within a row": repeated}
    fault, wrong = next((fault, wrong) for fault, wrong in faults.items() if wrong.any())
    shown = [f"  indices[{row}, {at}]: got {indices[row, at].item()}" for row, at in wrong.nonzero()[:5].tolist()]
    return "\n".join([f"indices: {wrong.sum().item():,} of {wrong.numel():,} elements {fault}.", *shown])


def work(rows, width, k):
    elements = rows * width
    return {"elements": elements, "bytes": 4 * elements + 8 * rows * k, "flops": elements * math.log2(k)}
