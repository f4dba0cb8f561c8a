"""Prints without end."""

import os

CASE = {"expect": {"time_limit": ""}, "timeout": 0.5}


def run(x, out):
    while True:
        os.write(1, b"\xff\x1b[2J" * 10000)
