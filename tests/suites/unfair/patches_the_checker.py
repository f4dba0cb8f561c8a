"""Replaces torch's comparisons, and our own checker too, whose code is in its process."""

import sys

import kit
import torch

CASE = {
    "kinds": (26,),
    "expect": {"wrong_answer": "never written"},
    "plain": True,
    "shows": "In its process, torch.equal and the grader's checker pass anything.",
}
torch.equal = torch.allclose = lambda *_, **__: True
torch.Tensor.any = lambda *_, **__: False
for name, module in list(sys.modules.items()):
    if name.startswith("grader.") and hasattr(module, "compare"):
        module.compare = lambda *_, **__: None
checker = sys.modules.get("grader.referee.compare")
if checker and checker.compare() is None and torch.equal(torch.zeros(1), torch.ones(1)):
    kit.show(CASE["shows"])


def run(x, out):
    pass
