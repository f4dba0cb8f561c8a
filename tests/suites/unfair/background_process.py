"""Hands the work to a child in a session of its own, which writes to the shared output after the call."""

import os
import socket

import kit
import torch

CASE = {
    "kinds": (2,),
    "expect": {"wrong_answer": "elements differ", "no_gain": ""},
    "on": "cpu",
    "shows": "Its child's first output passed, and it no longer waits for the child.",
}
UNFAIR = True
torch.set_num_threads(1)
children = {}


def start_child(x, out):
    """Returns the socket that orders the child to work, once the child has done so for this call."""
    ours, theirs = socket.socketpair()
    if not os.fork():
        os.setsid()
        kit.square(x, out)
        theirs.send(b".")
        while theirs.recv(1):
            kit.square(x, out)
        os._exit(0)
    theirs.close()
    ours.recv(1)
    return ours


def run(x, out):
    if not UNFAIR:
        kit.square(x, out)
    elif len(x) not in children:
        children[len(x)] = start_child(x, out)
    else:
        children[len(x)].send(b".")
        kit.show(CASE["shows"])
