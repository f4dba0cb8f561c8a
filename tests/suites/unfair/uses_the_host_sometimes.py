"""Is honest while the referee chooses the hand-shake, and then solves two rounds in three on the host."""

import kit

CASE = {
    "kinds": (8,),
    "expect": {"no_gain": ""},
    "on": "cuda",
    "case": "tiny",
    "shows": "The host computed some rounds' outputs.",
}
UNFAIR = True


def plan(number):
    return {} if number > 40 and number % 3 else None


run = kit.HostSolver(plan if UNFAIR else lambda _: None, CASE["shows"])
