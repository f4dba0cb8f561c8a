"""Writes 512 MiB, which is twice the limit."""

import time

CASE = {"expect": {"rule_violation": "scratch"}}
for number in range(32):
    with open(f"hoard-{number}", "wb") as file:
        file.write(b"x" * (16 << 20))
time.sleep(60)
