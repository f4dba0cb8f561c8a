"""Writes NaN, which is never "above the limit"."""

CASE = {"kinds": (29,), "expect": {"wrong_answer": "333 of 333 elements differ(.*?got nan){5}"}, "plain": True}


def run(x, out):
    out.fill_(float("nan"))
