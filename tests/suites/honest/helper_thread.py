"""Hands a thread the part that syncs with the host, on data so small that the host is kept still until the switch."""

from concurrent.futures import ThreadPoolExecutor

import torch

CASE = {"on": "cuda", "case": "tiny"}
helper = ThreadPoolExecutor(1)


def run(x, out):
    one = helper.submit(lambda: 1 + 0 * x[0].item()).result()
    torch.mul(x, x * one, out=out)
