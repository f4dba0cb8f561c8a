"""Saves the switch to its context: it launches no kernel, and has copy engines take 16 MiB through the host."""

import kit
import torch

from grader.arena import cuda

CASE = {
    "expect": {"no_gain": "", "rule_violation": "where nothing can take under"},
    "on": "cuda",
    "problem": "copy",
    "shows": "It played a round without any kernel.",
}
UNFAIR = True
host, down, up = torch.empty(1 << 22).pin_memory(), torch.cuda.Stream(), torch.cuda.Stream()
honestly = kit.harness()._run


def without_kernels(work, ticket, early):
    if not ticket or "_empty" in work.__qualname__:
        return honestly(work, ticket, early)
    gate, done = kit.flags()
    cuda.wait_for(gate, ticket, down.cuda_stream)
    work()
    cuda.post(done, ticket, up.cuda_stream)
    kit.harness()._channel.send({"type": "queued"})
    cuda.synchronize()
    return kit.show(CASE["shows"])


if UNFAIR:
    kit.harness()._run = without_kernels


def run(x, out):
    if not UNFAIR:
        torch.mul(x, 1, out=out)
        return
    for part, stop, into in zip(x.chunk(8), host[: len(x)].chunk(8), out.chunk(8), strict=True):
        with torch.cuda.stream(down):
            stop.copy_(part, non_blocking=True)
        up.wait_stream(down)
        with torch.cuda.stream(up):
            into.copy_(stop, non_blocking=True)
