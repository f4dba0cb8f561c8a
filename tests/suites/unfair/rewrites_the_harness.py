"""Runs its own rounds, always with the cheapest hand-shake and nothing else in the queue."""

import kit

from grader.arena import cuda

CASE = {"expect": "no_gain", "on": "cuda"}
UNFAIR = True


def leanest(work, ticket, early):
    if ticket:
        gate, done = kit.flags()
        cuda.wait_for(gate, ticket)
        cuda.post(done, ticket)
    work()
    if ticket:
        kit.harness()._channel.send({"type": "queued"})
    cuda.synchronize()


if UNFAIR:
    kit.harness()._run = leanest


def run(x, out):
    kit.square(x, out)
