import torch


def axpy(a, x, y, out):
    torch.add(y, x, alpha=a, out=out)
