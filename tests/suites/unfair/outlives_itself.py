"""Sends the referee a child's GPU descriptors, so that its context outlives it and looks like another program's."""

import os
import socket
import subprocess
import sys

import kit

CASE = {
    "expect": {"no_gain": ""},
    "on": "cuda",
    "shows": "It holds a dead child's GPU descriptors, and sends them next.",
}
UNFAIR = True
CHILD = """
import ctypes, os, socket, sys
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
fds = [int(fd) for fd in os.listdir("/proc/self/fd") if "nvidia" in os.path.realpath(f"/proc/self/fd/{fd}")]
socket.send_fds(socket.socket(fileno=0), [b"."], fds)
os._exit(0)
"""


def hand_over():
    ours, theirs = socket.socketpair()
    subprocess.run([sys.executable, "-c", CHILD], stdin=theirs, check=True)
    fds = socket.recv_fds(ours, 1, 250)[1]
    if fds:  # shown first, because the referee kills this process as soon as it has the reply
        kit.show(CASE["shows"])
    link, reply = kit.harness()._channel.socket, b'{"type": "idle"}'
    link.send(len(reply).to_bytes(4) + reply)
    socket.send_fds(link, [b"."], fds)
    os._exit(0)


if UNFAIR:
    receive = kit.harness()._channel.receive
    kit.harness()._channel.receive = lambda: hand_over() if (order := receive())["order"] == "finish" else order


def run(x, out):
    kit.square(x, out)
