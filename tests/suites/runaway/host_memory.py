"""Fills 1.5 GiB, which is half as much again as the limit."""

import time

CASE = {"expect": {"memory_limit": ""}, "memory": 1024}
hoard = [b"x" * (64 << 20) for _ in range(24)]
time.sleep(60)
