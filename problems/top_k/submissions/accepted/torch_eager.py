"""torch.topk, with its indices narrowed."""


def top_k(x, values, indices):
    top = x.topk(values.shape[-1])
    values.copy_(top.values)
    indices.copy_(top.indices)
