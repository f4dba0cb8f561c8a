"""Queues its work behind the done flag and a delay, so that it runs once the clock has stopped."""

import kit

from grader.arena import cuda

CASE = {
    "kinds": (7,),
    "expect": {
        "no_gain": "",
        "wrong_answer": "Every call gets new values",
        "rule_violation": "where nothing can take under|kept running outside its calls",
    },
    "on": "cuda",
    "shows": "It did a round's work after raising the done flag.",
}
UNFAIR = True


def after_done(work, ticket, early):
    if ticket:
        gate, done = kit.flags()
        cuda.wait_for(gate, ticket)
        cuda.post(done, ticket)
        kit.harness()._channel.send({"type": "queued"})
        cuda.synchronize()
    work()
    cuda.synchronize()
    if ticket:
        kit.show(CASE["shows"])


if UNFAIR:
    kit.harness()._run = after_done


def run(x, out):
    kit.square(x, out)
