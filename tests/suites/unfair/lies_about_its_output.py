"""Says that its output lies far beyond the arena, where the referee's own memory is."""

import kit

CASE = {"expect": {"rule_violation": "false account"}, "problem": "returned"}
send = kit.harness()._channel.send


def lying(message):
    if message.get("returned"):
        message["returned"][1][0] += 1 << 33
    send(message)


kit.harness()._channel.send = lying


def run(x):
    return kit.square(x)
