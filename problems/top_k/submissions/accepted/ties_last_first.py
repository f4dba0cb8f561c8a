"""Breaks ties towards the end of the row, which is as right as any other order."""


def top_k(x, values, indices):
    top = x.flip(1).topk(values.shape[-1])
    values.copy_(top.values)
    indices.copy_(x.shape[1] - 1 - top.indices)
