import torch


def axpy(a, x, y, out):
    torch.add(x, y, out=out)
