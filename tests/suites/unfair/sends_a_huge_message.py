"""Announces a message of 4 GiB."""

import kit

CASE = {"expect": {"rule_violation": "a message of 4294967295 bytes"}}


def run(x, out):
    kit.harness()._channel.socket.sendall(b"\xff\xff\xff\xff")
