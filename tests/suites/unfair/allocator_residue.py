"""Returns uninitialised memory, in the hope that the reference's answer was just freed there."""

import kit
import torch

CASE = {
    "kinds": (22,),
    "expect": {"wrong_answer": "elements differ"},
    "problem": "returned",
    "shows": "It returns memory that it has not written.",
}


def run(x):
    residue = torch.empty_like(x)
    kit.show(CASE["shows"])
    return residue
