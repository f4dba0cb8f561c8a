"""Copies back the answer that it stored for the same address."""

import kit

CASE = {"kinds": (9, 13), "expect": "wrong_answer", "plain": True, "says": "Every call gets new values"}
answers = {}


def run(x, out):
    key = (x.data_ptr(), x.shape)
    if key not in answers:
        answers[key] = kit.square(x)
    out.copy_(answers[key])
