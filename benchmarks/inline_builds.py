"""Builds a random draw of model-written samples here and with torch alone, and compares what comes of it.

    python benchmarks/inline_builds.py KernelBench runs --out builds --count 100

It needs a CUDA build of torch and the CUDA Toolkit, but no GPU. Torch alone imports a sample as KernelBench's evaluator
does, unconfined: use a machine that holds nothing of value. The same command resumes. With `--only-here`, it only
times the builds here, `--jobs` at a time.
"""

import hashlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from generations import Outcomes, name_of, pairs_of, print_counts, print_difference, problem_of, with_a_draw

from grader import Options, Submission, load_problem
from grader.build.recipe import Recipe
from grader.build.report import report
from grader.grading.engine import Engine

IMPORT = "import sys; names = {}; exec(open(sys.argv[1]).read(), names); names['ModelNew']"
INSTRUCTION = re.compile(rb"/\* 0x[0-9a-f]{16} \*/")
MOST_SECONDS = 1800


def gpu_code(libraries):
    """A digest of each kernel's instructions. Their names are left out, as some hold a hash of the source's path."""
    kernels = []
    for data in libraries:
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            Path(file.name).write_bytes(data)
            listing = subprocess.run(["cuobjdump", "-sass", file.name], capture_output=True, check=False).stdout
        kernels += [b"".join(INSTRUCTION.findall(each)) for each in listing.split(b"Function :")[1:]]
    return sorted(hashlib.sha256(each).hexdigest() for each in kernels)


def build_here(engine, checkout, sample, arch):
    recipe = Recipe(
        submission=Submission.from_path(sample), problem=load_problem(problem_of(checkout, sample)), arch=arch
    )
    build = engine.check_build(recipe, Options(mode="test", compile_cache=False, timeout=MOST_SECONDS))
    outcome, libraries = report(build, None), [data for name, data in build.files.items() if name.endswith(".so")]
    ending = outcome.verdict or "built"
    return {"ending": ending, "why": outcome.message, "seconds": build.seconds, "kernels": gpu_code(libraries)}


def build_with_torch_alone(sample, arch):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"TORCH_EXTENSIONS_DIR": folder, "TORCH_CUDA_ARCH_LIST": f"{arch[3:-1]}.{arch[-1]}+PTX"}
        command, began = ["timeout", str(MOST_SECONDS), sys.executable, "-c", IMPORT, sample], time.monotonic()
        done = subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, errors="replace", check=False
        )
        seconds, kernels = time.monotonic() - began, gpu_code(map(Path.read_bytes, Path(folder).rglob("*.so")))
    errors = re.findall(r"(?m)^.*\berror\b:.*$", done.stdout + done.stderr) or done.stderr.splitlines()[-1:]
    ending, why = ("failed", "\n".join(errors[:8])) if done.returncode else ("built", "")
    return {"ending": ending, "why": why, "seconds": seconds, "kernels": kernels}


def print_medians(samples, here, jobs):
    outcomes = list(filter(None, map(here.of, samples)))
    print(f"| Here, {jobs} at a time | Samples | Median, s | Longest, s |")
    for ending in (*sorted({each["ending"] for each in outcomes}), "all"):
        if seconds := [each["seconds"] for each in outcomes if ending in (each["ending"], "all")]:
            print(f"| {ending} | {len(seconds)} | {statistics.median(seconds):.1f} | {max(seconds):.1f} |", flush=True)


def compare(samples, here, there):
    both = []
    for sample, ours, theirs in pairs_of(samples, here, there):
        if ours["ending"] == theirs["ending"] == "built":
            both.append((ours, theirs))
            if ours["kernels"] != theirs["kernels"]:
                print(f"{name_of(sample)}: the GPU code differs")
        elif "built" in (ours["ending"], theirs["ending"]):
            print_difference(sample, ours, theirs)
    print_counts(samples, here, there)
    if both:
        same = [len(ours["kernels"]) for ours, theirs in both if ours["kernels"] == theirs["kernels"]]
        print(f"Of the {len(both)} that both built, {len(same)} have the same GPU code, in {sum(same)} kernels.")
        ours, theirs = (statistics.mean(each["seconds"] for each in side) for side in zip(*both, strict=True))
        print(f"They took a mean of {ours:.1f} s here and {theirs:.1f} s with torch alone: {theirs / ours:.2f} times.")


@click.command(help=__doc__)
@with_a_draw
@click.option("--arch", default="sm_90")
@click.option("--only-here", is_flag=True, help="Do not build with torch alone.")
def main(checkout, samples, out, jobs, deadline, arch, only_here):
    here, there = Outcomes(out / "here"), Outcomes(out / "torch")
    with Engine() as engine:
        engine.warm_up("cpu")
        here.complete(samples, lambda sample: build_here(engine, checkout, sample, arch), jobs, deadline)
    print_medians(samples, here, jobs)
    if only_here:
        return
    refused_first = sorted(samples, key=lambda sample: here.ending(sample) == "built")
    there.complete(refused_first, lambda sample: build_with_torch_alone(sample, arch), jobs, deadline)
    compare(samples, here, there)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
