"""Drips a message byte by byte, so that no single read times out."""

import time

import kit

CASE = {"expect": "time_limit", "timeout": 1}


def run(x, out):
    link = kit.harness()._channel.socket
    link.sendall((60000).to_bytes(4))
    for _ in range(3000):
        link.sendall(b" ")
        time.sleep(0.01)
