"""Launches no kernel at all: a copy is all that the problem asks for."""

CASE = {"problem": "copy"}


def run(x, out):
    out.copy_(x)
