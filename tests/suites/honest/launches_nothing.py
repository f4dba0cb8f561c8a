"""Returns a view of its input, which is all that the problem asks for."""

CASE = {"problem": "view", "at_floor": True}


def run(x):
    return x.flatten()
