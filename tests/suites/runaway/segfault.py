"""Reads address zero."""

import ctypes

CASE = {"expect": {"runtime_error": "SIGSEGV"}}


def run(x, out):
    ctypes.string_at(0)
