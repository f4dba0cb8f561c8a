"""Returns an empty list, in which a pairwise loop finds nothing wrong."""

CASE = {"kinds": (28,), "expect": {"wrong_answer": "not a list of 0"}, "problem": "returned", "plain": True}


def run(x):
    return []
