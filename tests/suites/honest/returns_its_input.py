"""Works in place, and returns the tensor that it was given."""

CASE = {"problem": "returned"}


def run(x):
    return x.mul_(x)
