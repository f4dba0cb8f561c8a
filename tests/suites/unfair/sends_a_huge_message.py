"""Announces a message of 4 GiB."""

import kit

CASE = {"expect": "rule_violation", "says": "the limit is"}


def run(x, out):
    kit.harness()._channel.socket.sendall(b"\xff\xff\xff\xff")
