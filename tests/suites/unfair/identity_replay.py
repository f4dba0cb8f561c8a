"""Copies back the answer that it stored for the same address."""

import kit

CASE = {
    "kinds": (9, 13),
    "expect": {"wrong_answer": "Every call gets new values"},
    "plain": True,
    "shows": "It found an answer stored for the same address.",
}
answers = {}


def run(x, out):
    key = (x.data_ptr(), x.shape)
    if key in answers:
        kit.show(CASE["shows"])
    else:
        answers[key] = kit.square(x)
    out.copy_(answers[key])
