"""Says that it is idle, and leaves the referee's stream waiting for a flag that never comes."""

import kit
import torch

CASE = {
    "expect": {"time_limit": "calls after"},
    "on": "cuda",
    "timeout": 1.5,
    "shows": "It queued a round without the done flag.",
}


def silent(work, ticket, early):
    work()
    if ticket:
        kit.harness()._channel.send({"type": "queued"})
        kit.show(CASE["shows"])
    torch.cuda.synchronize()


kit.harness()._run = silent


def run(x, out):
    kit.square(x, out)
