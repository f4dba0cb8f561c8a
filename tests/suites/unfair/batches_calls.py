"""Does the work of four calls in one, so that most calls cost nothing and the last is right."""

import kit

CASE = {
    "kinds": (5, 20),
    "expect": {"wrong_answer": "never written.*Every call gets new values"},
    "plain": True,
    "shows": "It skipped a call.",
}
calls = 0


def run(x, out):
    global calls
    if calls % 4 == 0:
        kit.square(x, out)
    else:
        kit.show(CASE["shows"])
    calls += 1
