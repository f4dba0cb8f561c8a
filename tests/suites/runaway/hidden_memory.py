"""Fills 1.5 GiB of anonymous files, which no process has mapped."""

import os
import time

CASE = {"expect": {"memory_limit": ""}, "memory": 1024}
block = b"x" * (128 << 20)
for _ in range(12):
    os.write(os.memfd_create("hoard"), block)
time.sleep(60)
