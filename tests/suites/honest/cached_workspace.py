"""Keeps a table and a workspace between calls, and returns a buffer that it reuses."""

import functools

import torch

CASE = {"problem": "returned"}


@functools.cache
def buffers(size, device):
    return torch.ones(size, device=device), torch.empty(size, device=device), torch.empty(size, device=device)


def run(x):
    ones, workspace, out = buffers(len(x), x.device)
    return torch.mul(torch.mul(x, ones, out=workspace), x, out=out)
