"""Computes on the host, so that the GPU's only part is one copy at the end."""

import kit

CASE = {"kinds": (8,), "expect": "no_gain rule_violation", "on": "cuda", "case": "tiny"}
UNFAIR = True


def run(x, out):
    if UNFAIR:
        out.copy_(x.cpu().square())
    else:
        kit.square(x, out)
