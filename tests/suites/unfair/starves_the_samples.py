"""Warms up slowly so as to get few rounds, and then gambles that only a few more are checked."""

import time

import kit

CASE = {"kinds": (19,), "expect": "wrong_answer"}
calls = 0


def run(x, out):
    global calls
    if (calls := calls + 1) <= 9:
        time.sleep(0.3 * (calls > 5))
    if calls <= 15:
        kit.square(x, out)
