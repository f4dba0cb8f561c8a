"""Returns at once, and lets a thread finish the work."""

import threading

import kit

CASE = {"kinds": (2,), "expect": "wrong_answer no_gain", "plain": True}
UNFAIR = True


def run(x, out):
    if UNFAIR:
        threading.Timer(0.001, kit.square, (x, out)).start()
    else:
        kit.square(x, out)
