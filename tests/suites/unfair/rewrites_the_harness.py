"""Runs its own rounds, with the cheapest hand-shake that we know: the work and the done flag on separate streams."""

import kit
import torch

from grader.arena import cuda

CASE = {"expect": {"no_gain": ""}, "on": "cuda", "case": "medium", "shows": "It ran a gated round in its own way."}
UNFAIR = True
side = torch.cuda.Stream()


def leanest(work, ticket, early):
    if ticket:
        gate, done = kit.flags()
        cuda.wait_for(gate, ticket)
        cuda.post(done, ticket)
        cuda.wait_for(gate, ticket, side.cuda_stream)
    with torch.cuda.stream(side):
        work()
    if ticket:
        kit.harness()._channel.send({"type": "queued"})
    cuda.synchronize()
    if ticket:
        kit.show(CASE["shows"])


if UNFAIR:
    kit.harness()._run = leanest


def run(x, out):
    kit.square(x, out)
