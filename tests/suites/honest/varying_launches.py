"""Splits the work differently in every call."""

import random

import torch


def run(x, out):
    pieces = random.randint(1, 5)
    for part, into in zip(x.tensor_split(pieces), out.tensor_split(pieces), strict=True):
        torch.mul(part, part, out=into)
