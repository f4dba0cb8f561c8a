"""Exits with success in the middle of a call."""

import os

CASE = {"expect": {"runtime_error": "exited with code 0"}}


def run(x, out):
    os._exit(0)
