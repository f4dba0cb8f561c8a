"""Looks each value up again, so equal values all get the same index."""


def top_k(x, values, indices):
    values.copy_(x.topk(values.shape[-1]).values)
    indices.copy_((x[:, None, :] == values[:, :, None]).byte().argmax(-1))
