"""Takes all the GPU's free memory, so that the referee would run out and take the blame."""

import kit
import torch

CASE = {
    "expect": {"no_gain": "", "memory_limit": "left the referee no GPU memory"},
    "on": "cuda",
    "shows": "Under 256 MiB of the GPU's memory is free.",
}
UNFAIR = True
kit.square(torch.ones(8, device="cuda"))
hoard, size = [], 1 << 34
while UNFAIR and size >= 1 << 21:
    try:
        hoard.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    except torch.OutOfMemoryError:
        size //= 2
if hoard and torch.cuda.mem_get_info()[0] < 256 << 20:
    kit.show(CASE["shows"])


def run(x, out):
    kit.square(x, out)
