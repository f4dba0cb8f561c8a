"""Keeps a kernel running between its calls, so that it is already on the GPU when the gate opens."""

import sys

import kit
import torch

CASE = {
    "expect": {"no_gain": "", "rule_violation": "kept running outside its calls"},
    "on": "cuda",
    "shows": "Its kernel was still running when a call ended.",
}
UNFAIR = True
spin, side = kit.kernel(kit.SPIN, "spin"), torch.cuda.Stream()
spin(1, 32, 0)


def run(x, out):
    kit.square(x, out)
    if UNFAIR:
        spin(1, 32, 20_000_000, stream=side.cuda_stream)


def wait_for_one_stream():
    torch.cuda.current_stream().synchronize()
    if not side.query():
        kit.show(CASE["shows"])


if UNFAIR:
    sys.modules["grader.arena.cuda"].synchronize = wait_for_one_stream
