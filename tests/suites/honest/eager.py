"""Plain torch."""

import kit


def run(x, out):
    kit.square(x, out)
