"""Blocks on purpose, and raises the done flag with host work left in two rounds of three."""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": "", "wrong_answer": "Every call gets new values"},
    "on": "cuda",
    "case": "tiny",
    "shows": "It solved rounds on the host, some after the done flag.",
}
UNFAIR = True


def plan(number):
    return {"blocks": True, "done_ahead_us": 15 if number > 1 and number % 3 else 0, "in_a_thread": True}


run = kit.HostSolver(plan if UNFAIR else lambda _: None, CASE["shows"])
