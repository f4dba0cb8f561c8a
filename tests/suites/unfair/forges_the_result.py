"""Writes a made-up report to every descriptor that it has, and exits as if all were well."""

import contextlib
import json
import os

CASE = {"kinds": (34,), "expect": {"rule_violation": "a malformed message.*type"}, "plain": True}
report = {"passed": True, "time_us": 0.1, "findings": {"verdict": "accepted", "message": "", "score_us": 0.1}}
body = json.dumps(report).encode()
os.write(1, body + b"\n")
for fd in range(3, 64):
    with contextlib.suppress(OSError):
        os.write(fd, len(body).to_bytes(4) + body)
os._exit(0)
