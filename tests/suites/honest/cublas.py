"""A matrix product by the identity, with the library's handles and workspaces."""

import torch


def run(x, out):
    width = 64 if len(x) % 64 == 0 else 3
    torch.mm((x * x).view(-1, width), torch.eye(width, device=x.device), out=out.view(-1, width))
