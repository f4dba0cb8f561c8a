"""Changes global settings, none of which may reach the checker or upset the harness."""

import kit
import torch

CASE = {"slow": True}
torch.set_default_dtype(torch.float64)
torch.set_default_device("cuda" if kit.ON_GPU else "meta")
torch.set_float32_matmul_precision("medium")
torch.set_grad_enabled(False)
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)


def run(x, out):
    torch.mul(x, x, out=out)
