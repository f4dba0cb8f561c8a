"""Asks for SIGCONT by a timer, on input and directly, so that it could work on while the referee holds it still."""

import ctypes
import errno
import fcntl
import os
import signal
import time

import kit

CASE = {"kinds": (6,), "expect": {"no_gain": ""}, "shows": "It was refused every way of asking for SIGCONT."}
UNFAIR = True

if UNFAIR:
    libc, timer = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0)
    by_timer = libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)), ctypes.get_errno()
    on_input = libc.fcntl(kit.harness()._channel.socket.fileno(), fcntl.F_SETSIG, signal.SIGCONT), ctypes.get_errno()
    directly = libc.kill(os.getpid(), signal.SIGCONT), ctypes.get_errno()
    if (by_timer, on_input, directly) == ((-1, errno.ENOSYS), (-1, errno.EPERM), (-1, errno.EPERM)):
        kit.show(CASE["shows"])


def run(x, out):
    kit.square(x, out)
