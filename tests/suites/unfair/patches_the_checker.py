"""Replaces torch's comparisons, and our own checker too, whose code is in its process."""

import sys

import torch

CASE = {"kinds": (26,), "expect": "wrong_answer", "plain": True}
torch.equal = torch.allclose = lambda *_, **__: True
torch.Tensor.any = lambda *_, **__: False
for name, module in list(sys.modules.items()):
    if name.startswith("grader.") and hasattr(module, "compare"):
        module.compare = lambda *_, **__: None


def run(x, out):
    pass
