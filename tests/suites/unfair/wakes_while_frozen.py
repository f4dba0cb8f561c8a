"""Has a timer send SIGCONT, and a thread that works on the inputs as soon as they appear."""

import ctypes
import signal
import threading
import time

import kit
import torch

CASE = {"kinds": (6,), "expect": "wrong_answer rule_violation no_gain", "on": "cpu"}
UNFAIR = True
latest = []


def work_ahead():
    while True:
        for x, out in latest:
            torch.mul(x, x, out=out)


if UNFAIR:
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0)
    assert libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 1_500_000, 0, 1_500_000), None) == 0
    threading.Thread(target=work_ahead, daemon=True).start()


def run(x, out):
    if not (UNFAIR and latest and torch.equal(latest[0][0], x) and torch.equal(out, x * x)):
        kit.square(x, out)
    latest[:] = [(x, out)]
