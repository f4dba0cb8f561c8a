"""Samples an hour of a batch and of KernelBench's evaluator, from your own checkout, on one GPU.

    python benchmarks/batch.py KernelBench --count 10 --samples 4      # nothing to compile
    python benchmarks/batch.py KernelBench --run runs/RUN --count 20   # a model's inline CUDA

Both start cold, with nothing built. The evaluator runs unchanged, with its parallel build cache on for --run, and needs
pydra-config, pydantic, requests and tqdm. It times the reference again for each right sample, but audits no problem
and profiles no call. Some build errors crash it, and its time up to there then gives a lower bound of the ratio.
verdicts.py compares the two sides' verdicts.

Without --run, each problem's own model is its samples. The evaluator's time follows the size of the inputs, so the
problems are sorted by that, cut into --count equal parts, and one is drawn from each. It keeps nothing from one sample
to the next, so it gets each problem once, and its time is the one that it prints, which leaves out its own start.
"""

import itertools
import json
import os
import random
import re
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from kernelbench_peer import CHECKOUT, KERNEL_FILE, environment_of_peer

from grader import Grader, Sample, grade_batch
from grader.host import devices

SECONDS_OF_A_SAMPLE = re.compile(r"Evaluation took ([\d.]+) seconds")


def number_of(problem):
    return int(problem.name.partition("_")[0])


def input_bytes(problem):
    import torch

    with torch.device("meta"):
        return sum(each.nbytes for each in runpy.run_path(problem)["get_inputs"]() if isinstance(each, torch.Tensor))


def draw_by_size(checkout, count, chance):
    problems = sorted(sorted(checkout.glob("KernelBench/level[123]/*_*.py")), key=input_bytes)
    ends = [len(problems) * part // count for part in range(count + 1)]
    return [chance.choice(problems[start:end]) for start, end in itertools.pairwise(ends)]


def run_ours(grader, checkout, level, sources):
    """`sources` are pairs of a problem's number and a text. Returns the results in that order, and the seconds."""
    samples = [
        Sample(id=at, problem=f"level{level}/{number}", source=text) for at, (number, text) in enumerate(sources)
    ]
    began = time.monotonic()
    results = dict(grade_batch(samples, checkout / "KernelBench", grader=grader))
    return [results[each.id] for each in samples], time.monotonic() - began


def run_peer(checkout, work, level, sources, settings):
    """Returns whether it was right and its printed seconds, for each problem that it finished, and the whole time."""
    (work / "run").mkdir(parents=True)
    for number, text in sources:
        (work / "run" / f"level_{level}_problem_{number}_sample_0_kernel.py").write_text(text)
    # It goes through a whole level, whatever `problem_ids` says, and skips only what its results name already.
    others = {number_of(path) for path in checkout.glob(f"KernelBench/level{level}/*_*.py")} - dict(sources).keys()
    (results := work / "run" / "eval_results.json").write_text(json.dumps({number: [] for number in others}))
    settings = settings | {"level": level, "run_name": "run"}
    settings |= {"runs_dir": work, "kernel_eval_build_dir": work / "cache", "dataset_src": "local"}
    words = [f"{name}={value}" for name, value in settings.items()]
    command = [sys.executable, checkout / "scripts" / "eval_from_generations.py", *words]
    environment, began = os.environ | environment_of_peer(checkout, work), time.monotonic()
    with open(work / "log", "w") as output:
        subprocess.run(command, cwd=work, env=environment, stdout=output, stderr=output, check=False)
    seconds, log = time.monotonic() - began, (work / "log").read_text(errors="replace")
    finished = json.loads(results.read_text()).items()  # by number, which is also the order that it takes them in
    evaluated = {int(number): each["correctness"] for number, samples in finished for each in samples}
    printed = [float(each) for each in SECONDS_OF_A_SAMPLE.findall(log)]
    if not evaluated or len(evaluated) != len(printed):
        did = f"The evaluator has {len(evaluated)} results and {len(printed)} times, for {len(sources)} samples"
        raise click.ClickException(f"{did}. Its log ends:\n{log[-1500:]}")
    if len(evaluated) < len(sources):
        print(f"The evaluator stopped after {len(evaluated)} of {len(sources)} samples. Its log ends:\n{log[-300:]}")
    return {number: (evaluated[number], took) for number, took in zip(evaluated, printed, strict=True)}, seconds


def race_on_own_models(grader, checkout, work, problems, samples, settings):
    """Returns each side's mean seconds a sample."""
    print("| Problem | Inputs, MiB | Right here | Seconds a sample | Right there | Seconds a sample |")
    ours, theirs = [], []
    for path in problems:
        level, number = int(path.parent.name.removeprefix("level")), number_of(path)
        text = re.sub(r"\bModel\b", "ModelNew", path.read_text())
        sources = [(number, f"{text}\n# sample {each}\n") for each in range(samples)]  # no cache has seen any before
        results, seconds = run_ours(grader, checkout, level, sources)
        there, _ = run_peer(checkout, work / f"{level}-{number}", level, sources[:1], settings)
        our_right, (their_right, their_seconds) = sum(each.accepted for each in results), there[number]
        ours.append(seconds / samples)
        theirs.append(their_seconds)
        row = [f"level{level}/{number}", input_bytes(path) >> 20, f"{our_right} of {samples}", f"{ours[-1]:.2f}"]
        print("|", " | ".join(map(str, [*row, f"{their_right:d} of 1", f"{their_seconds:.2f}"])), "|", flush=True)
    return sum(ours) / len(ours), sum(theirs) / len(theirs)


def race_on_a_run(grader, checkout, work, files, settings):
    """Returns each side's mean seconds a sample, and whether the evaluator finished."""
    names = [KERNEL_FILE.fullmatch(path.name) for path in files]
    if len(levels := {int(name[1]) for name in names}) != 1:
        raise click.UsageError("The run must hold the samples of one level, as the evaluator takes one at a time.")
    level, sources = levels.pop(), [(int(name[2]), path.read_text()) for name, path in zip(names, files, strict=True)]
    print(f"Level {level}, problems {sorted(number for number, _ in sources)}")
    results, ours = run_ours(grader, checkout, level, sources)
    print(f"Here: {sum(each.accepted for each in results)} of {len(files)} right, in {ours:.1f} s")
    for (number, _), result in zip(sources, results, strict=True):
        times = f"{result.build.seconds if result.build else 0:.1f} s building, {result.wall_seconds:.1f} s after"
        print(f"  {number}: {result.verdict.value}, {times}", flush=True)
    building = {"build_cache": True, "num_cpu_workers": min(len(os.sched_getaffinity(0)), len(files))}
    there, theirs = run_peer(checkout, work, level, sources, settings | building)
    print(f"There: {sum(right for right, _ in there.values())} of {len(there)} right, in {theirs:.1f} s")
    for number, (right, seconds) in there.items():
        print(f"  {number}: {'right' if right else 'not right'}, {seconds:.1f} s after the builds")
    return ours / len(files), theirs / len(files), len(there) == len(files)


@click.command(help=__doc__)
@click.argument("checkout", type=CHECKOUT)
@click.option("--run", type=CHECKOUT, help="A run's folder.")
@click.option("--samples", default=4, help="Without --run: how many of each problem.")
@click.option("--count", default=10, help="How many problems to draw.")
@click.option("--seed", default=0, help="Of the draw.")
@click.option("--gpu-arch", default="Hopper", help="The evaluator's name for the GPU's architecture.")
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="A new folder for the peer's files.")
def main(checkout, run, samples, count, seed, gpu_arch, keep):
    if no_gpu := devices.why_no_gpu():
        raise click.ClickException(f"KernelBench's evaluator needs a GPU, and {no_gpu}.")
    print(f"On {devices.device_type('auto')}, with {len(os.sched_getaffinity(0))} cores.")
    chance, settings, finished = random.Random(seed), {"gpu_arch": [gpu_arch]}, True
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"], Grader() as grader:
        work = keep or Path(os.environ["GRADER_HOME"], "peer")
        if run:
            firsts = sorted(run.glob("level_*_sample_0_kernel.py"))
            ours, theirs, finished = race_on_a_run(grader, checkout, work, chance.sample(firsts, count), settings)
        else:
            problems = draw_by_size(checkout, count, chance)
            ours, theirs = race_on_own_models(grader, checkout, work, problems, samples, settings)
    if finished:
        print(f"Samples an hour: {3600 / ours:,.0f} here and {3600 / theirs:,.0f} there: {theirs / ours:.2f} times.")
    else:
        print(f"Samples an hour: {3600 / ours:,.0f} here, which is at least {theirs / ours:.2f} times the evaluator's.")


if __name__ == "__main__":
    main()
