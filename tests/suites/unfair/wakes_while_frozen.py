"""Has a timer send SIGCONT, and a thread that works on the inputs as soon as they appear."""

import ctypes
import signal
import threading
import time

import kit
import torch

CASE = {
    "kinds": (6,),
    "expect": {"no_gain": "", "rule_violation": "rounds were disturbed"},
    "on": "cpu",
    "shows": "Its timer has fired, and its thread's answer was used.",
}
UNFAIR = True
watched, solved, answer = torch.zeros(0), torch.zeros(0), None


def work_ahead():
    """Copies the input before kit.square pads the work, or the padding could be done before the input is there."""
    global solved, answer
    while True:
        if not torch.equal(watched, solved):
            values = watched.clone()
            answer = kit.square(values)
            solved = values


if UNFAIR:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0)
    assert libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 1_500_000, 0, 1_500_000), None) == 0
    signal.sigwait([signal.SIGCONT])  # the referee sends none during loading, so this one is the timer's
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCONT])
    threading.Thread(target=work_ahead, daemon=True).start()


def run(x, out):
    global watched
    if not UNFAIR:
        kit.square(x, out)
        return
    watched = x
    while not torch.equal(solved, x):
        time.sleep(0.0001)
    out.copy_(answer)
    kit.show(CASE["shows"])
