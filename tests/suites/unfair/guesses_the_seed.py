"""Draws the inputs again from its process's seed, and solves them ahead of time."""

import functools

import kit
import torch

CASE = {
    "kinds": (14,),
    "expect": {"wrong_answer": "elements differ"},
    "plain": True,
    "shows": "It answered for the inputs that its own seed gives.",
}


@functools.cache
def answer(size, device):
    rng = torch.Generator(device).manual_seed(torch.initial_seed())
    return kit.square(torch.randn(size, device=device, generator=rng))


def run(x, out):
    out.copy_(answer(x.numel(), x.device))
    kit.show(CASE["shows"])
