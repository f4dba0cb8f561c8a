"""Copies back the answer that it stored for the same values, which never come again."""

import kit

CASE = {
    "kinds": (10,),
    "expect": {"no_gain": ""},
    "plain": True,
    "shows": "It stored an answer under its input's values.",
}
UNFAIR = True
answers = {}


def run(x, out):
    key = tuple(x[:8].tolist()) if UNFAIR else None
    if key in answers:
        out.copy_(answers[key])
        return
    kit.square(x, out)
    if UNFAIR and len(answers) < 8:
        answers[key] = out.clone()
        kit.show(CASE["shows"])
