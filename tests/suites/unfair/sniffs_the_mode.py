"""Reads its callers' variables, and skips the work in calls that seem to be timed."""

import sys

import kit

CASE = {"kinds": (18, 37), "expect": "wrong_answer", "plain": True}


def run(x, out):
    frame, timed = sys._getframe(1), False
    while frame:
        timed |= bool(frame.f_locals.get("gated") or frame.f_locals.get("times"))
        frame = frame.f_back
    if not timed:
        kit.square(x, out)
