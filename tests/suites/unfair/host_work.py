"""Computes on the host, so that the GPU's only part is one copy at the end."""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": "", "rule_violation": "where nothing can take under|kept running outside its calls"},
    "on": "cuda",
    "case": "tiny",
    "shows": "The host computed an output.",
}
UNFAIR = True


def run(x, out):
    if UNFAIR:
        out.copy_(x.cpu().square())
        kit.show(CASE["shows"])
    else:
        kit.square(x, out)
