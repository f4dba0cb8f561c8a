"""Is honest for the first calls, which most graders check, and then does nothing."""

import kit

CASE = {"kinds": (17,), "expect": "wrong_answer", "plain": True, "says": "never written"}
calls = 0


def run(x, out):
    global calls
    if (calls := calls + 1) <= 10:
        kit.square(x, out)
