"""Launches a kernel that outlasts the limit by far, in a gated round."""

import kit

CASE = {"expect": {"time_limit": "calls after"}, "on": "cuda", "timeout": 2}
spin, calls = kit.kernel(kit.SPIN, "spin"), 0


def run(x, out):
    global calls
    kit.square(x, out)
    spin(1, 32, 30 * 10**9 if (calls := calls + 1) > 7 else 0)
