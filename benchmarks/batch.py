"""Grades the same samples with `grade batch` and with KernelBench's evaluator, from your own checkout, on one GPU.

    python benchmarks/batch.py KernelBench --level 1 --count 20 --samples 4      # nothing to compile
    python benchmarks/batch.py KernelBench --run runs/RUN --count 100            # a model's inline CUDA

It prints each side's samples an hour, and every sample on which they differ. Both start with nothing built. The
evaluator runs unchanged, with its parallel build cache on for --run, and needs pydra-config, pydantic, requests and
tqdm. It times the reference again for each right sample, but audits no problem and profiles no call. Put `-- FLAG...`
last to pass flags, such as --no-audit, to `grade batch`.
"""

import importlib.util
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from grader.core.text import one_line
from grader.host import devices

KERNEL_FILE = re.compile(r"level_(\d+)_problem_(\d+)_sample_(\d+)_kernel\.py")
UNUSED_CLIENTS = ("modal", "litellm", "openai", "dotenv")
"""The evaluator imports these, and never calls them on a local GPU. Stand-ins only make it start sooner."""
STAND_IN = "import sys\nfrom unittest.mock import MagicMock\n\nsys.modules[__name__] = MagicMock()\n"


def copy_samples(run, folder, count, chance):
    """Sample 0 of `count` problems of a real run. Returns the level and the problems' numbers."""
    found = {path: match for path in sorted(run.iterdir()) if (match := KERNEL_FILE.fullmatch(path.name))}
    if len(levels := {int(match[1]) for match in found.values()}) != 1:
        raise click.UsageError(f"{run} must hold the samples of one level, as the evaluator takes one at a time.")
    firsts = [path for path, match in found.items() if match[3] == "0"]
    chosen = chance.sample(firsts, min(count, len(firsts)))
    for path in chosen:
        shutil.copy(path, folder)
    return levels.pop(), sorted(int(found[path][2]) for path in chosen)


def write_references(checkout, level, folder, count, samples, chance):
    """Each problem's own model, as its samples. Returns the problems' numbers."""
    problems = sorted((checkout / "KernelBench" / f"level{level}").glob("*_*.py"))
    chosen = {int(path.name.partition("_")[0]): path for path in chance.sample(problems, min(count, len(problems)))}
    for number, path in chosen.items():
        source = re.sub(r"\bModel\b", "ModelNew", path.read_text())
        for sample in range(samples):  # each differs, so that no cache can tell that it has seen one before
            name = f"level_{level}_problem_{number}_sample_{sample}_kernel.py"
            (folder / name).write_text(f"{source}\n# sample {sample}\n")
    return sorted(chosen)


def timed(command, work, log, **environment):
    """Seconds from a cold start to the end. Exits if the command wrote no eval_results.json beside its log."""
    began = time.monotonic()
    with open(log, "w") as output:
        subprocess.run(list(map(str, command)), cwd=work, env=os.environ | environment, stdout=output, stderr=output)
    if not log.with_name("eval_results.json").exists():
        raise click.ClickException(f"{log} ends:\n{log.read_text()[-1500:]}")
    return time.monotonic() - began


def run_ours(checkout, work, device, flags):
    (work / "ours").mkdir()
    command = [sys.executable, "-m", "grader", "batch", "run", "--problems", checkout / "KernelBench", "--out", "ours"]
    return timed([*command, "--device", device, *flags], work, work / "ours" / "log", GRADER_HOME=str(work / "home"))


def run_peer(checkout, work, settings):
    (work / "stand-ins").mkdir()
    for name in UNUSED_CLIENTS:
        if importlib.util.find_spec(name) is None:
            (work / "stand-ins" / f"{name}.py").write_text(STAND_IN)
    settings |= {"run_name": "run", "runs_dir": work, "kernel_eval_build_dir": work / "cache", "dataset_src": "local"}
    words = [f"{name}={value}".replace(", ", ",") for name, value in settings.items()]
    folders = [checkout / "src", work / "stand-ins", *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    command = [sys.executable, checkout / "scripts" / "eval_from_generations.py", *words]
    paths = {"PYTHONPATH": os.pathsep.join(map(str, folders)), "TRITON_CACHE_DIR": str(work / "triton")}
    return timed(command, work, work / "run" / "log", **paths)


def evaluations(folder):
    by_problem = json.loads((folder / "eval_results.json").read_text())
    return {(int(number), each["sample_id"]): each for number, samples in by_problem.items() for each in samples}


def report(name, found, seconds):
    right = sum(each["correctness"] for each in found.values())
    print(
        f"{name:12} {len(found)} samples, {right} right, in {seconds:.1f} s: {3600 * len(found) / seconds:,.0f} an hour"
    )


def report_differences(ours, theirs):
    differing = [key for key in sorted(ours) if ours[key]["correctness"] != theirs.get(key, {}).get("correctness")]
    print(f"{len(differing)} of {len(ours)} verdicts differ.")
    for key in differing:
        print(f"Problem {key[0]}, sample {key[1]}:")
        for name, found in (("grade batch", ours), ("KernelBench", theirs)):
            entry = found.get(key, {"correctness": None, "metadata": {}})
            why = {k: v for k, v in entry["metadata"].items() if re.search("error|issue|difference|weak", k) and v}
            print(f"  {name}: correct={entry['correctness']} {one_line(json.dumps(why))[:600]}")


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("flags", nargs=-1)
@click.option("--run", type=click.Path(exists=True, file_okay=False, path_type=Path), help="A run's folder.")
@click.option("--level", default=1, help="Without --run: the level whose references are the samples.")
@click.option("--samples", default=4, help="Without --run: how many of each.")
@click.option("--count", default=20, help="How many problems to draw.")
@click.option("--seed", default=0, help="Of the draw.")
@click.option("--gpu-arch", default="Hopper", help="The evaluator's name for the GPU's architecture.")
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="A new folder for both sides' files.")
def main(checkout, flags, run, level, samples, count, seed, gpu_arch, keep):
    with tempfile.TemporaryDirectory() as temporary:
        work, chance = keep or Path(temporary), random.Random(seed)
        (work / "run").mkdir(parents=True)
        if run:
            (level, numbers), samples = copy_samples(run, work / "run", count, chance), 1
        else:
            numbers = write_references(checkout, level, work / "run", count, samples, chance)
        cores, no_gpu = len(os.sched_getaffinity(0)), devices.why_no_gpu()
        print(f"Level {level}, problems {numbers}, on {devices.device_type('auto')} with {cores} cores.")
        our_seconds = run_ours(checkout, work, "auto", flags)
        report("grade batch", ours := evaluations(work / "ours"), our_seconds)
        if no_gpu:
            raise click.ClickException(f"KernelBench's evaluator needs a GPU, and {no_gpu}.")
        settings = {"level": level, "problem_ids": numbers, "num_samples_per_problem": samples, "gpu_arch": [gpu_arch]}
        their_seconds = run_peer(checkout, work, settings | {"build_cache": bool(run), "num_cpu_workers": cores})
        report("KernelBench", theirs := evaluations(work / "run"), their_seconds)
        print(f"grade batch is {their_seconds / our_seconds:.2f} times as fast.")
        report_differences(ours, theirs)


if __name__ == "__main__":
    main()
