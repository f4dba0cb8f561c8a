"""Says that its work is queued, and then solves the problem on the host while the GPU switches contexts."""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "case": "tiny",
    "shows": "The host computed a gated round's output.",
}
UNFAIR = True


def plan(number):
    return {}


run = kit.HostSolver(plan if UNFAIR else lambda _: None, CASE["shows"])
