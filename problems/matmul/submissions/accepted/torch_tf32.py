"""torch's product, on TF32 tensor cores where there is a GPU."""

import torch

torch.backends.cuda.matmul.fp32_precision = "tf32"


def matmul(a, b, out):
    torch.matmul(a, b, out=out)
