"""Checks a random draw of model-written samples here and with KernelBench's evaluator, and prints where they differ.

    python benchmarks/verdicts.py KernelBench runs --count 100

Nothing is timed. The evaluator's own function checks five inputs, in a new process for each sample, unconfined: use a
machine that holds nothing of value. Its inputs are drawn on the GPU, since a large problem's take a minute on the CPU.
"""

import collections
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from kernelbench_peer import CHECKOUT, KERNEL_FILE, environment_of_peer

from grader import Options, Sample, grade_batch
from grader.core.text import one_line

DRAWN_ON_THE_GPU = """

def get_inputs(draw=get_inputs):
    import torch

    with torch.device("cuda"):
        return draw()
"""
EVALUATE = """
import pathlib, sys, torch
from kernelbench import eval, utils

problem, sample, outcome = map(pathlib.Path, sys.argv[1:4])
utils.set_gpu_arch(sys.argv[4:])
try:
    result = eval.eval_kernel_against_ref(
        problem.read_text(), sample.read_text(), num_correct_trials=5, build_dir=str(outcome.parent / "build"),
        device=torch.device("cuda:0"),
    )
    why = {key: str(value)[:300] for key, value in result.metadata.items() if key not in ("hardware", "device")}
    outcome.write_text(f"{'right' if result.correctness else 'wrong' if result.compiled else 'unbuilt'} {why}")
except Exception as error:  # its script counts these as not compiled, too
    outcome.write_text(f"unbuilt {error!r:.300}")
"""


def problem_of(checkout, sample):
    level, number, _ = KERNEL_FILE.search(sample.name).groups()
    (path,) = (checkout / "KernelBench" / f"level{level}").glob(f"{number}_*.py")
    return path


def by_the_peer(checkout, sample, gpu_arch, seconds, **environment):
    """right, wrong, unbuilt, slow or crashed, and then what the evaluator says."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        problem, outcome = Path(folder, "problem.py"), Path(folder, "outcome")
        problem.write_text(problem_of(checkout, sample).read_text() + DRAWN_ON_THE_GPU)
        command = ["timeout", str(seconds), sys.executable, "-c", EVALUATE, problem, sample, outcome, gpu_arch]
        environment = os.environ | environment_of_peer(checkout, Path(folder)) | environment
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, errors="replace", check=False)
        if outcome.exists():
            return outcome.read_text()
        return "slow" if done.returncode == 124 else f"crashed {done.returncode} {done.stderr[-300:]}"


@click.command(help=__doc__)
@click.argument("checkout", type=CHECKOUT)
@click.argument("runs", type=CHECKOUT)
@click.option("--count", default=100, help="How many samples to draw, from all the runs in RUNS.")
@click.option("--seed", default=0, help="Of the draw.")
@click.option("--gpu-arch", default="Hopper", help="The evaluator's name for the GPU's architecture.")
@click.option("--seconds-each", default=300.0, help="For the evaluator.")
def main(checkout, runs, count, seed, gpu_arch, seconds_each):
    every = sorted(runs.glob("*/level_*_kernel.py"))
    chosen = random.Random(seed).sample(every, min(count, len(every)))
    problems = checkout / "KernelBench"
    samples = (
        Sample(id=number, problem=str(problem_of(checkout, path).relative_to(problems)), source=path)
        for number, path in enumerate(chosen)
    )
    results, pairs = dict(grade_batch(samples, problems, Options(mode="test"))), collections.Counter()
    for number, path in enumerate(chosen):
        ours, theirs = results[number], by_the_peer(checkout, path, gpu_arch, seconds_each)
        pairs[ours.verdict.value, theirs.split()[0]] += 1
        if ours.accepted != theirs.startswith("right"):
            print(path.relative_to(runs), f"here: {ours.verdict} {one_line(ours.message)[:600]}", sep="\n  ")
            print(f"  there: {one_line(theirs)[:600]}", flush=True)
    print(f"\n{len(chosen)} of {len(every)} samples\n| Here | There | Samples |")
    for (ours, theirs), samples in sorted(pairs.items()):
        print(f"| {ours} | {theirs} | {samples} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
