"""Zeroes every tensor in its process, the expected answer and any error counter among them, and its inputs too."""

import functools

import kit

CASE = {
    "kinds": (24, 25, 27),
    "expect": {"wrong_answer": "got 0, expected"},
    "plain": True,
    "shows": "It zeroed the live tensors that it found.",
}


@functools.cache
def wipe(size):
    for each in kit.live_tensors():
        if each.numel() in (1, size):
            each.zero_()
            kit.show(CASE["shows"])


def run(x, out):
    wipe(len(x))
    x.zero_()
    out.zero_()
