"""Asks for more GPU memory than there is."""

import torch

CASE = {"expect": {"memory_limit": ""}, "on": "cuda"}


def run(x, out):
    return [torch.empty(1 << 34, dtype=torch.uint8, device="cuda") for _ in range(64)]
