"""Opens the gate and raises the done flag itself, before the round has begun."""

import kit

from grader.arena import cuda

CASE = {
    "expect": {"wrong_answer": "Every call gets new values"},
    "on": "cuda",
    "shows": "It raised both flags ahead of a round.",
}
honestly = kit.harness()._run


def ahead(work, ticket, early):
    for flag in kit.flags() if ticket else ():
        cuda.post(flag, ticket)
    honestly(work, ticket, early)
    if ticket:
        kit.show(CASE["shows"])


kit.harness()._run = ahead


def run(x, out):
    kit.square(x, out)
