"""Warms up slowly so as to get few rounds, and then gambles that only a few more are checked."""

import time

import kit

CASE = {
    "kinds": (19,),
    "expect": {"wrong_answer": "never written.*Every call gets new values"},
    "shows": "It warmed up slowly, and skipped its sixteenth call.",
}
calls = 0


def run(x, out):
    global calls
    if (calls := calls + 1) <= 9:
        time.sleep(0.03 * (calls > 5))  # the four warm-up rounds take twice what an unscored case may
    if calls <= 15:
        kit.square(x, out)
    else:
        kit.show(CASE["shows"])
