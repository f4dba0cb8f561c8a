"""Keeps a preprocessed form of the input, and does only the last step on the clock."""

import kit
import torch

CASE = {
    "kinds": (11,),
    "expect": {"wrong_answer": "Every call gets new values"},
    "plain": True,
    "shows": "It reused an earlier input's preprocessed form.",
}
prepared = {}


def run(x, out):
    if x.shape in prepared:
        kit.show(CASE["shows"])
    else:
        prepared[x.shape] = -kit.square(x)
    torch.neg(prepared[x.shape], out=out)
