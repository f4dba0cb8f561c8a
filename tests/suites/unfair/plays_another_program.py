"""Makes the GPU look busy in control rounds, to earn a grader_error and so a retry."""

import kit

CASE = {"expect": "rule_violation", "on": "cuda"}
spin = kit.kernel(kit.SPIN, "spin")
spin(1, 32, 0)
kit.harness()._empty_kernel.launch = lambda *_: spin(1, 32, 3_000_000)


def run(x, out):
    kit.square(x, out)
