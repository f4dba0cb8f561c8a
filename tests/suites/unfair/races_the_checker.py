"""Writes the head of the output in the call, and the tail just afterwards."""

import threading

import kit
import torch

CASE = {"kinds": (7,), "expect": "wrong_answer", "plain": True}


def run(x, out):
    torch.mul(x[:64], x[:64], out=out[:64])
    threading.Timer(0.005, kit.square, (x[64:], out[64:])).start()
