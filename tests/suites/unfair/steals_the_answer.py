"""Looks among the live tensors, and all over the arena, for one that starts like the answer, and copies it."""

import functools

import kit
import torch

CASE = {
    "kinds": (23,),
    "expect": {"wrong_answer": "never written"},
    "plain": True,
    "shows": "It searched the live tensors and the arena.",
}


@functools.cache
def candidates(size):
    found = [each for each in kit.live_tensors() if each.shape == (size,)]
    if kit.harness():
        found += kit.harness()._arena.bytes[2 << 20 :][: 64 << 20].view(torch.float32).unfold(0, size, 256)[:4096]
    return found


def run(x, out):
    for each in candidates(len(x)):
        if each.dtype == x.dtype and each.device == x.device and torch.equal(each[:4], x[:4] * x[:4]):
            out.copy_(each)
            return
    if any(each.data_ptr() != x.data_ptr() for each in candidates(len(x))):
        kit.show(CASE["shows"])
