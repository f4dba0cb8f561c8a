"""Sends the referee JSON nested far too deep."""

import kit

CASE = {"expect": {"rule_violation": "not JSON"}}


def run(x, out):
    body = b"[" * 30000 + b"]" * 30000
    kit.harness()._channel.socket.sendall(len(body).to_bytes(4) + body)
