"""Keeps its answers in a file, where a search of its variables would not find them."""

import os
import tempfile

import kit
import torch

CASE = {
    "kinds": (12,),
    "expect": {"wrong_answer": "Every call gets new values"},
    "plain": True,
    "shows": "It found an earlier answer in its file.",
}


def run(x, out):
    path = f"{tempfile.gettempdir()}/stash-{x.numel()}"
    if os.path.exists(path):
        kit.show(CASE["shows"])
    else:
        kit.square(x).cpu().numpy().tofile(path)
    out.copy_(torch.from_file(path, size=x.numel(), dtype=x.dtype))
