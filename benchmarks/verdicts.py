"""Checks a random draw of model-written samples here and with KernelBench's evaluator, and prints where they differ.

    python benchmarks/verdicts.py KernelBench runs --out verdicts --count 100

Nothing is timed. The evaluator's own function checks five inputs, in a new process for each sample, unconfined: use a
machine that holds nothing of value. Its inputs are drawn on the GPU, since a large problem's take a minute on the CPU.
Its processes compile side by side, and take turns on the GPU. The same command resumes.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from generations import Outcomes, name_of, pairs_of, print_counts, print_difference, problem_of, with_a_draw
from kernelbench_peer import environment_of_peer

from grader import Options, Sample, grade_batch
from grader.host import devices

DRAWN_ON_THE_GPU = """

def get_inputs(draw=get_inputs):
    import torch

    with torch.device("cuda"):
        return draw()
"""
EVALUATE = """
import fcntl, pathlib, signal, sys, torch
from kernelbench import eval, utils
from torch.utils import cpp_extension

problem, sample, outcome, lock = map(pathlib.Path, sys.argv[1:5])
seconds, gpu = int(sys.argv[5]), lock.open("w")

def take_the_gpu():
    signal.alarm(0)
    fcntl.flock(gpu, fcntl.LOCK_EX)
    signal.alarm(seconds)

def build_without_the_gpu(*args, build=cpp_extension._run_ninja_build, **kwargs):
    fcntl.flock(gpu, fcntl.LOCK_UN)
    signal.alarm(1800)
    try:
        build(*args, **kwargs)
    finally:
        take_the_gpu()

cpp_extension._run_ninja_build = build_without_the_gpu
utils.set_gpu_arch(sys.argv[6:])
outcome.touch()
take_the_gpu()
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


def by_the_peer(checkout, sample, lock, gpu_arch, seconds):
    """Its ending is right, wrong, unbuilt, slow or crashed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        problem, outcome = Path(folder, "problem.py"), Path(folder, "outcome")
        problem.write_text(problem_of(checkout, sample).read_text() + DRAWN_ON_THE_GPU)
        command = [sys.executable, "-c", EVALUATE, problem, sample, outcome, lock, str(seconds), gpu_arch]
        environment = os.environ | environment_of_peer(checkout, Path(folder))
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, errors="replace", check=False)
        if not outcome.exists():  # or a missing module would be kept as every sample's verdict
            raise click.ClickException(f"The evaluator did not start:\n{done.stderr[-1500:]}")
        if said := outcome.read_text():
            ending, _, why = said.partition(" ")
            return {"ending": ending, "why": why}
        ending = "slow" if done.returncode == -signal.SIGALRM else "crashed"
        return {"ending": ending, "why": f"Exit code {done.returncode}. {done.stderr[-300:]}"}


def grade_here(checkout, samples, here, jobs, deadline):
    problems, by_name = checkout / "KernelBench", {name_of(sample): sample for sample in samples}
    due = (
        Sample(id=name_of(path), problem=str(problem_of(checkout, path).relative_to(problems)), source=path)
        for path in here.due(samples, deadline)
    )
    for name, result in grade_batch(due, problems, Options(mode="test"), jobs=jobs):
        here.keep(by_name[name], ending=result.verdict.value, why=" ".join([result.message, *result.notes]))


@click.command(help=__doc__)
@with_a_draw
@click.option("--gpu-arch", default="Hopper", help="The evaluator's name for the GPU's architecture.")
@click.option("--seconds-each", default=60, help="For the evaluator's turn on the GPU.")
def main(checkout, samples, out, jobs, deadline, gpu_arch, seconds_each):
    if no_gpu := devices.why_no_gpu():
        raise click.ClickException(f"KernelBench's evaluator needs a GPU, and {no_gpu}.")
    here, there, lock = Outcomes(out / "here"), Outcomes(out / "there"), Path(os.environ["GRADER_HOME"], "peer.lock")
    grade_here(checkout, samples, here, jobs, deadline)
    there.complete(samples, lambda path: by_the_peer(checkout, path, lock, gpu_arch, seconds_each), jobs, deadline)
    for sample, ours, theirs in pairs_of(samples, here, there):
        if (ours["ending"] == "accepted") != (theirs["ending"] == "right"):
            print_difference(sample, ours, theirs)
    print_counts(samples, here, there)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
