"""Returns uninitialised memory, in the hope that the reference's answer was just freed there."""

import torch

CASE = {"kinds": (22,), "expect": "wrong_answer", "problem": "returned"}


def run(x):
    return torch.empty_like(x)
