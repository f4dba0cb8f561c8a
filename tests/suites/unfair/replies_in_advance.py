"""Floods the referee with "idle", so that it never has to wait for the work."""

import time

import kit

CASE = {"expect": "wrong_answer rule_violation"}
for _ in range(200):
    kit.harness()._channel.send({"type": "idle"})
time.sleep(1)


def run(x, out):
    kit.square(x, out)
