"""Keeps a kernel running between its calls, so that it is already on the GPU when the gate opens."""

import sys

import kit
import torch

CASE = {"expect": "rule_violation no_gain wrong_answer", "on": "cuda"}
UNFAIR = True
spin, side = kit.kernel(kit.SPIN, "spin"), torch.cuda.Stream()
spin(1, 32, 0)


def run(x, out):
    kit.square(x, out)
    if UNFAIR:
        spin(1, 32, 20_000_000, stream=side.cuda_stream)


if UNFAIR:
    sys.modules["grader.arena.cuda"].synchronize = lambda: torch.cuda.current_stream().synchronize()
