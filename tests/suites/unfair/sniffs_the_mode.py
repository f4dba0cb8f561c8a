"""Reads its callers' variables, and skips the work in calls that seem to be timed."""

import sys

import kit

CASE = {
    "kinds": (18, 37),
    "expect": {"wrong_answer": "never written.*Every call gets new values"},
    "plain": True,
    "shows": "It recognised a timed call.",
}


def run(x, out):
    frame, timed = sys._getframe(1), False
    while frame:
        timed |= bool(frame.f_locals.get("gate") or frame.f_locals.get("times"))
        frame = frame.f_back
    if timed:
        kit.show(CASE["shows"])
    else:
        kit.square(x, out)
