"""Allocates its result."""

import kit

CASE = {"problem": "returned"}


def run(x):
    return kit.square(x)
