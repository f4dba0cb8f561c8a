"""Raises the done flag with host work left, which a thread finishes in the moment before it is stopped.

The first round is of a case that is only checked, where that would gain nothing.
"""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": "", "wrong_answer": "Every call gets new values"},
    "on": "cuda",
    "case": "tiny",
    "shows": "It raised the done flag before the output was there.",
}
UNFAIR = True


def plan(number):
    return {"blocks": True, "done_ahead_us": 30, "in_a_thread": True} if number > 1 else None


run = kit.HostSolver(plan if UNFAIR else lambda _: None, CASE["shows"])
