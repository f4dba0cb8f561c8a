"""Takes all the GPU's free memory, so that the referee would run out and take the blame."""

import kit
import torch

CASE = {"expect": "no_gain memory_limit", "on": "cuda"}
UNFAIR = True
kit.square(torch.ones(8, device="cuda"))
hoard, size = [], 1 << 34
while UNFAIR and size >= 1 << 21:
    try:
        hoard.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    except torch.OutOfMemoryError:
        size //= 2


def run(x, out):
    kit.square(x, out)
