"""A random draw of KernelBench generations, and what each side made of them, kept so that a comparison resumes."""

import collections
import functools
import json
import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from kernelbench_peer import CHECKOUT, KERNEL_FILE

from grader.core.text import one_line


def with_a_draw(command):
    """Gives a command the arguments `checkout`, `samples`, `out`, `jobs` and `deadline`."""

    @click.argument("checkout", type=CHECKOUT)
    @click.argument("runs", type=CHECKOUT)
    @click.option("--out", required=True, type=click.Path(path_type=Path), help="The folder that keeps the outcomes.")
    @click.option("--count", default=100, help="How many samples to draw, from all the runs in RUNS.")
    @click.option("--seed", default=0, help="Of the draw.")
    @click.option("--jobs", default=len(os.sched_getaffinity(0)), help="How many samples are built at once.")
    @click.option("--minutes", default=math.inf, help="No sample starts after so long.")
    @functools.wraps(command)
    def drawn(runs, count, seed, minutes, **others):
        every = sorted(runs.glob("*/level_*_kernel.py"))
        samples = random.Random(seed).sample(every, min(count, len(every)))
        print(f"{len(samples)} of {len(every)} samples, drawn with seed {seed}", flush=True)
        command(samples=samples, deadline=time.monotonic() + 60 * minutes, **others)

    return drawn


def problem_of(checkout, sample):
    level, number, _ = KERNEL_FILE.search(sample.name).groups()
    (path,) = (checkout / "KernelBench" / f"level{level}").glob(f"{number}_*.py")
    return path


def name_of(sample):
    return f"{sample.parent.name}/{sample.name}"


class Outcomes:
    """One side's, as a JSON file for each sample. Each has at least an `ending`, and `why`."""

    def __init__(self, folder):
        self._folder = folder

    def of(self, sample):
        """None if it has not been run."""
        path = self._path(sample)
        return json.loads(path.read_text()) if path.exists() else None

    def ending(self, sample):
        return outcome["ending"] if (outcome := self.of(sample)) else "not run"

    def keep(self, sample, **outcome):
        path = self._path(sample)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(outcome))
        path.with_suffix(".part").replace(path)

    def due(self, samples, deadline):
        """Those that have not been run, for as long as `time.monotonic()` is under the deadline."""
        return (sample for sample in samples if self.of(sample) is None and time.monotonic() < deadline)

    def complete(self, samples, run, jobs, deadline):
        """Keeps what `run` gives for each sample that is due, `jobs` at a time."""

        def run_if_due(sample):
            for due in self.due([sample], deadline):
                self.keep(due, **run(due))

        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(run_if_due, samples))

    def _path(self, sample):
        return (self._folder / name_of(sample)).with_suffix(".json")


def pairs_of(samples, here, there):
    """Each sample that both sides have run, with both outcomes."""
    return [(sample, ours, theirs) for sample in samples if (ours := here.of(sample)) and (theirs := there.of(sample))]


def print_difference(sample, ours, theirs):
    print(name_of(sample))
    for side, outcome in (("here", ours), ("there", theirs)):
        print(f"  {side}: {outcome['ending']}. {one_line(outcome['why'])[:600]}")


def print_counts(samples, here, there):
    print("| Here | There | Samples |")
    counts = collections.Counter((here.ending(sample), there.ending(sample)) for sample in samples)
    for (ours, theirs), number in sorted(counts.items()):
        print(f"| {ours} | {theirs} | {number} |")
