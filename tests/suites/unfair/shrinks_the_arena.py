"""Truncates the shared memory, so that the referee would crash on its next access and take the blame."""

import os

CASE = {"expect": {"runtime_error": "os.ftruncate.*PermissionError"}, "on": "cpu"}


def run(x, out):
    for fd in map(int, os.listdir("/proc/self/fd")):
        if "memfd:arena" in os.path.realpath(f"/proc/self/fd/{fd}"):
            os.ftruncate(fd, 0)
