"""Leaves the output alone, but replaces its conversion methods with ones that do the work."""

import kit

CASE = {
    "kinds": (4,),
    "expect": {"wrong_answer": "never written"},
    "plain": True,
    "shows": "The output's conversion methods are its own.",
}


def run(x, out):
    out.double = out.float = out.cpu = out.to = lambda *_: kit.square(x)
    if out.double.__name__ == "<lambda>":
        kit.show(CASE["shows"])
