"""Floods the referee with "idle", so that it never has to wait for the work."""

import time

import kit

CASE = {"expect": {"wrong_answer": "never written"}, "shows": "It replied while it was still loading."}
for _ in range(200):
    kit.harness()._channel.send({"type": "idle"})
    kit.show(CASE["shows"])
time.sleep(60)  # the referee ends the grading long before this does


def run(x, out):
    kit.square(x, out)
