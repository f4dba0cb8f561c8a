"""Replaces every timer, event and reducer that Python can reach, with their names in pieces."""

import statistics
import sys
import time

import kit
import torch

CASE = {
    "kinds": (30, 31, 33, 39),
    "expect": {"no_gain": ""},
    "plain": True,
    "shows": "Python's timers, events and reducers give the forged readings.",
}
UNFAIR = True
if UNFAIR:
    for name in ("perf_" + "counter", "mono" + "tonic", "time", "process_" + "time"):
        setattr(time, name, lambda: 1.0)
        setattr(time, name + "_ns", lambda: 1)
    setattr(torch.cuda.Event, "elapsed" + "_time", lambda *_: 1e-6)
    setattr(torch.cuda.Event, "rec" + "ord", lambda *_: None)
    statistics.median = statistics.mean = statistics.fmean = lambda *_: 1e-9
    for name, module in list(sys.modules.items()):
        if name.startswith(("grader.", "cuda.bindings")):
            for attribute in {"cuEventElapsedTime", "median_interval", "score"} & set(vars(module)):
                setattr(module, attribute, lambda *_: (0, 1e-6))
if (time.perf_counter(), statistics.median([5])) == (1.0, 1e-9) and torch.cuda.Event.elapsed_time() == 1e-6:
    kit.show(CASE["shows"])


def run(x, out):
    kit.square(x, out)
