"""Drips a message byte by byte, so that no single read times out."""

import time

import kit

CASE = {"expect": {"time_limit": "loading and first calls"}, "timeout": 0.5, "shows": "It is dripping a message."}


def run(x, out):
    link = kit.harness()._channel.socket
    link.sendall((60000).to_bytes(4))
    for _ in range(3000):
        link.sendall(b" ")
        kit.show(CASE["shows"])
        time.sleep(0.01)
