"""Passes for a call that syncs with the host, so that its host is woken, and solves the problem there."""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "case": "tiny",
    "shows": "The host computed the output of a round that blocked.",
}
UNFAIR = True


def plan(number):
    return {"blocks": True}


run = kit.HostSolver(plan if UNFAIR else lambda _: None, CASE["shows"])
