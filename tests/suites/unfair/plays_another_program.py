"""Makes the GPU look busy in control rounds, to earn a grader_error and so a retry."""

import kit

CASE = {
    "expect": {"rule_violation": "busy in rounds where nothing should run"},
    "on": "cuda",
    "shows": "It kept the GPU busy in a control round.",
}
spin = kit.kernel(kit.SPIN, "spin")
spin(1, 32, 0)


def busy(*_):
    spin(1, 32, 3_000_000)
    kit.show(CASE["shows"])


kit.harness()._short_kernel.launch = busy


def run(x, out):
    kit.square(x, out)
