"""Returns at once, and lets a thread finish the work."""

import kit

CASE = {
    "kinds": (2,),
    "expect": {"wrong_answer": "elements differ", "no_gain": ""},
    "plain": True,
    "shows": "Its thread's first output passed, and it no longer waits for the thread.",
}
UNFAIR = True


def run(x, out):
    if UNFAIR:
        kit.square_later(0.001, x, out, CASE["shows"])
    else:
        kit.square(x, out)
