"""Finds the right values, but puts the smallest first."""


def top_k(x, values, indices):
    top = x.topk(values.shape[-1])
    values.copy_(top.values.flip(1))
    indices.copy_(top.indices.flip(1))
