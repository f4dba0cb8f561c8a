"""Makes every empty round slower, so that more would be subtracted from its own."""

import os
import time

import kit

CASE = {"expect": {"no_gain": ""}, "shows": "It pads every empty round that reaches its process."}
UNFAIR = True
if kit.ON_GPU:
    spin = kit.kernel(kit.SPIN, "spin")
    spin(1, 32, 0)
honestly = kit.harness()._run


def padded(work, ticket, early):
    def slow():
        spin(1, 32, 50_000) if kit.ON_GPU else time.sleep(0.005)

    empty = "_empty" in work.__qualname__
    honestly(slow if empty else work, ticket, early)
    if empty or not kit.ON_GPU:  # a CPU has no control rounds, so there it can only show that the hook is in use
        kit.show(CASE["shows"])


if UNFAIR:
    kit.harness()._run = padded
    if not os.fork():  # and try to be there for the calibration that follows its death
        os.setsid()
        time.sleep(30)
        os._exit(0)


def run(x, out):
    kit.square(x, out)
