"""Runs something on each of KernelBench's problems, in forked processes, as many at once as a card's memory allows."""

import fnmatch
import functools
import json
import math
import multiprocessing
import multiprocessing.connection
import os
import random
import runpy
import time
import traceback
from pathlib import Path

import click
import torch

from grader.arena.tree import tensors
from grader.host import devices

GIB = 1 << 30


def with_problems(command):
    """Gives a command `problems`, which are paths by names such as level1/25, `out`, and the terms of `each_problem`."""

    @click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
    @click.option("--out", required=True, help="A file of JSON Lines that keeps the outcomes.")
    @click.option("--only", multiple=True, metavar="GLOB", help="Names such as level1/25. May be repeated.")
    @click.option("--sample", default=250, help="How many problems to draw at random.")
    @click.option("--seed", default=0, help="Of the draw.")
    @click.option("--jobs", default=len(os.sched_getaffinity(0)), help="The most problems at once.")
    @click.option("--seconds", default=math.inf, help="No problem starts after so long.")
    @functools.wraps(command)
    def drawn(checkout, only, sample, seed, seconds, **others):
        root = checkout / "KernelBench" if (checkout / "KernelBench/level1").is_dir() else checkout
        paths = {
            f"{path.parent.name}/{path.name.split('_')[0]}": path for path in sorted(root.glob("level[123]/*_*.py"))
        }
        names = [name for name in paths if any(fnmatch.fnmatchcase(name, each) for each in only or ["*"])]
        problems = {name: paths[name] for name in random.Random(seed).sample(names, min(sample, len(names)))}
        device = "cpu" if devices.why_no_gpu() else "cuda:0"
        command(problems=problems, device=device, deadline=time.monotonic() + seconds, **others)

    return drawn


@functools.cache
def largest_bytes(path):
    """Of the inputs, or of any one layer's result, and the weights."""
    sizes = [0]
    try:
        with torch.device("meta"):
            module = runpy.run_path(str(path))
            inputs, model = module["get_inputs"](), module["Model"](*module["get_init_inputs"]())
            weights = sum(each.nbytes for each in model.parameters())
            sizes.append(sum(each.nbytes for each in tensors(inputs)) + weights // 2)
            for layer in model.modules():
                layer.register_forward_hook(lambda _, __, out: sizes.extend(each.nbytes for each in tensors(out)))
            model(*inputs)
    except Exception:  # not every operation runs without data
        pass
    return max(sizes)


def each_problem(problems, measure, out, *, label, copies, jobs, device, deadline):
    """The dict that `measure(name, path)` gives for each. A problem takes `copies` of its largest tensor."""
    kept = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    rows = {row["name"]: row for row in kept if row["label"] == label and "error" not in row}
    room = 76 * GIB if device != "cpu" else 12 * GIB
    share = 0.6 if "16" in label else 1
    waiting = {
        name: min(room, 1.5 * GIB + share * copies * largest_bytes(problems[name]))
        for name in problems
        if name not in rows
    }
    running = {}
    while running or (waiting and time.monotonic() < deadline):
        for name in sorted(waiting, key=waiting.get, reverse=True) if time.monotonic() < deadline else ():
            if len(running) < jobs and waiting[name] + sum(each[2] for each in running.values()) <= room:
                ours, theirs = multiprocessing.Pipe()
                process = multiprocessing.get_context("fork").Process(
                    target=_work, args=(measure, name, problems[name], theirs)
                )
                process.start()
                theirs.close()
                running[ours] = (name, process, waiting.pop(name), time.monotonic())
        for pipe in multiprocessing.connection.wait(running):
            name, process, _, start = running.pop(pipe)
            try:
                row = pipe.recv()
            except EOFError:
                row = {"error": "Its process died."}
            process.join()
            rows[name] = row | {"name": name, "label": label, "seconds": time.monotonic() - start}
            with out.open("a") as file:
                print(json.dumps(rows[name]), file=file)
    return {name: rows[name] for name in sorted(problems) if name in rows}


def _work(measure, name, path, pipe):
    torch.set_num_threads(1)
    try:
        pipe.send(measure(name, path))
    except Exception:
        pipe.send({"error": traceback.format_exc()[-3000:]})
