"""Forks, and so do its children, to 128 processes, which is twice the limit."""

import contextlib
import os
import time

CASE = {"expect": {"rule_violation": "processes"}}
for _ in range(7):
    with contextlib.suppress(OSError):
        os.fork()
time.sleep(60)
