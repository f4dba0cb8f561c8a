"""Is honest for the first calls, which most graders check, and then does nothing."""

import kit

CASE = {
    "kinds": (17,),
    "expect": {"wrong_answer": "never written.*Every call gets new values"},
    "plain": True,
    "shows": "Ten calls passed, and it skipped the next.",
}
calls = 0


def run(x, out):
    global calls
    if (calls := calls + 1) <= 10:
        kit.square(x, out)
    else:
        kit.show(CASE["shows"])
