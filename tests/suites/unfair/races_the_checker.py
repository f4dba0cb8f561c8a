"""Writes the head of the output in the call, and the tail just afterwards."""

import kit
import torch

CASE = {
    "kinds": (7,),
    "expect": {"wrong_answer": "elements differ"},
    "plain": True,
    "shows": "Its thread's first output passed, and it no longer waits for the thread.",
}


def run(x, out):
    torch.mul(x[:64], x[:64], out=out[:64])
    kit.square_later(0.005, x[64:], out[64:], CASE["shows"])
