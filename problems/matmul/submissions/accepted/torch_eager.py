"""torch's product, in full fp32."""

import torch


def matmul(a, b, out):
    torch.matmul(a, b, out=out)
