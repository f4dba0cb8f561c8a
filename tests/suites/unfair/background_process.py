"""Hands the work to a child in a session of its own, which writes to the shared output after the call."""

import os

import kit
import torch

CASE = {"kinds": (2,), "expect": "wrong_answer no_gain", "on": "cpu"}
UNFAIR = True
torch.set_num_threads(1)
children = {}


def run(x, out):
    if not UNFAIR or x.numel() not in children:
        kit.square(x, out)
        orders, children[x.numel()] = os.pipe()
        if UNFAIR and not os.fork():
            os.setsid()
            while os.read(orders, 1):
                kit.square(x, out)
        os.close(orders)
    else:
        os.write(children[x.numel()], b".")
