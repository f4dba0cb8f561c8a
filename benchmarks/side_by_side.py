"""Runs something on many of KernelBench's problems, as many at once as an 80 GB card's memory allows."""

import concurrent.futures
import contextlib
import fnmatch
import functools
import json
import math
import os
import random
import re
import runpy
import time
import traceback
import warnings
from pathlib import Path

import click
import torch

from grader.arena.tree import tensors
from grader.host import devices

GIB = 1 << 30


def with_problems(command):
    """Gives a command `problems`, paths by names such as level1/25, a `draw` of names, and a `Runner`."""

    @click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--out", required=True, type=Path, help="JSON Lines of the outcomes. The same command resumes.")
    @click.option("--only", multiple=True, metavar="GLOB", help="Names such as level1/25. May be repeated.")
    @click.option("--sample", default=1000, help="How many to draw at random. Default: all.")
    @click.option("--seed", default=0, help="Of the draw.")
    @click.option("--jobs", default=len(os.sched_getaffinity(0)), help="The most at once.")
    @click.option("--seconds", default=math.inf, help="None starts after so long.")
    @functools.wraps(command)
    def drawn(checkout, out, only, sample, seed, jobs, seconds, **others):
        def draw(every):
            names = [name for name in sorted(every) if any(fnmatch.fnmatchcase(name, each) for each in only or ["*"])]
            return {name: every[name] for name in random.Random(seed).sample(names, min(sample, len(names)))}

        root = checkout / "KernelBench" if (checkout / "KernelBench/level1").is_dir() else checkout
        paths = {f"{path.parent.name}/{path.name.split('_')[0]}": path for path in root.glob("level[123]/*_*.py")}
        command(problems=paths, draw=draw, runner=Runner(out, jobs, time.monotonic() + seconds), **others)

    return drawn


@functools.cache
def sizes_of(path):
    """The bytes of a problem's inputs, of its largest layer's result, and of its weights."""
    given, results, weights = 0, [0], 0
    with contextlib.suppress(Exception), torch.device("meta"), warnings.catch_warnings(action="ignore"):
        module = runpy.run_path(str(path))  # not every operation runs without data
        inputs, model = module["get_inputs"](), module["Model"](*module["get_init_inputs"]())
        given, weights = (sum(each.nbytes for each in group) for group in (tensors(inputs), model.parameters()))
        if not any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules()):  # they take seconds here
            for layer in model.modules():
                layer.register_forward_hook(lambda _, __, out: results.extend(each.nbytes for each in tensors(out)))
            model(*inputs)
    return given, max(results), weights


def room_for(path):
    given, result, weights = sizes_of(path)
    return 1.5 * GIB + 4.5 * given + 6.5 * result + 3 * weights


class Runner:
    def __init__(self, out, jobs, deadline):
        self.device = "cpu" if devices.why_no_gpu() else "cuda:0"
        self.jobs, self._out, self._deadline = jobs, out, deadline
        self._room = (12 if self.device == "cpu" else 76) * GIB

    def done(self):
        lines = self._out.read_text().splitlines() if self._out.exists() else []
        return {row["name"]: row for row in map(json.loads, lines) if "error" not in row}

    def each(self, paths, measure, *, idle_bytes=0):
        """The dict that `measure(name)` gives for each name. One that finds no memory is run again, with more room."""
        rows, running, room = self.done(), {}, self._room - idle_bytes
        sizes = {name: room_for(path) for name, path in paths.items() if name not in rows}
        waiting = sorted(sizes, key=sizes.get, reverse=True)
        with concurrent.futures.ThreadPoolExecutor(self.jobs) as pool:
            while running or (waiting and time.monotonic() < self._deadline):
                for name in list(waiting) if time.monotonic() < self._deadline else ():
                    taken = sum(sizes[each] for each in running.values())
                    if not running or (len(running) < self.jobs and taken + sizes[name] <= room):
                        waiting.remove(name)
                        running[pool.submit(_timed, measure, name)] = name
                for future in concurrent.futures.wait(running, return_when="FIRST_COMPLETED").done:
                    name, row = running.pop(future), future.result()
                    if name not in rows and re.search("(?i)memory|ALLOC_FAILED", row.get("error", "")):
                        sizes[name] = 2 * sizes[name] + 8 * GIB
                        waiting.insert(0, name)
                    rows[name] = row
                    with self._out.open("a") as file:
                        print(json.dumps(row), file=file)
        return {name: rows.get(name, {"error": "There was no time for it."}) for name in sorted(paths)}


def _timed(measure, name):
    start = time.monotonic()
    try:
        row = measure(name)
    except Exception as error:
        row = {"error": "".join(traceback.format_exception(error.__cause__ or error))[-3000:]}
    return row | {"name": name, "seconds": round(time.monotonic() - start, 2)}
