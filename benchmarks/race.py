"""Whole commands on one GPU, from cold: `grade batch` beside KernelGYM, at its fastest settings and as it ships.

    python benchmarks/race.py KernelBench --peer KernelGYM --count 10 --samples 8
    python benchmarks/race.py KernelBench --peer KernelGYM --count 40 --small --run runs/RUN

Without --run, each problem's own model is its samples, so nothing is compiled. The peer is L-hongbin/KernelGYM at
2167c23, and needs pydantic-settings and redis. --alone grades some samples again with the card to themselves, and
compares the times. --lanes may be repeated, and sets GRADER_LANES. hzeng2000/KernelBench at 833e16d has public runs in
Triton, for its own problems.
"""

import collections
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from kernelbench_peer import CHECKOUT, KERNEL_FILE
from side_by_side import sizes_of

from grader import Grader, Options, Submission

SMALL_INPUTS, SMALL_RESULTS = 64 << 20, 256 << 20


def draw(problems, run, count, samples, small, chance):
    sources = collections.defaultdict(list)
    for path in sorted(run.glob("level_*_kernel.py")) if run else ():
        sources["level{}/{}".format(*KERNEL_FILE.fullmatch(path.name).groups())].append(path.read_text())
    names, rows = sorted(sources or problems), []
    chance.shuffle(names)
    for name in names:
        inputs, results, weights = sizes_of(problems[name]) if small else (0, 0, 0)
        if inputs <= SMALL_INPUTS and max(results, weights) <= SMALL_RESULTS:
            reference = problems[name].read_text()
            copies = [re.sub(r"\bModel\b", "ModelNew", reference) + f"\n# {each}\n" for each in range(samples)]
            for number, source in enumerate(sources[name][:samples] or copies):
                rows.append({"id": f"{name}/{number}", "problem": name, "source": source, "reference": reference})
            if not (count := count - 1):
                break
    return rows


def timed(command, work, name, seconds):
    """Its seconds, and what it printed. Each side has caches of its own."""
    homes = {variable: str(work / f"{name}-{variable}") for variable in ("GRADER_HOME", "TRITON_HOME")}
    began = time.monotonic()
    with open(work / f"{name}.out", "w") as out, open(work / f"{name}.log", "w") as log:
        process = subprocess.Popen(command, stdout=out, stderr=log, env=os.environ | homes, process_group=0, cwd=work)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    took = time.monotonic() - began
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return took, (work / f"{name}.out").read_text()


def say(side, seconds, rights, total):
    click.echo(f"| {side} | {seconds:.1f} s | {len(rights)} of {total} | {sum(rights)} |")


def print_phases(results):
    phases = collections.Counter()
    for result in results:
        phases.update(result["phase_seconds"])
    click.echo("A sample's mean seconds: " + ", ".join(f"{name} {s / len(results):.2f}" for name, s in phases.items()))


def compare_alone(results, rows, problems):
    click.echo("| Sample | In the batch, µs | Alone, µs | Difference |")
    sources = {row["id"]: row for row in rows}
    with Grader() as grader:
        for result in results:
            row, theirs = sources[result["id"]], result["score_us"]
            alone = grader.grade(
                Submission.from_source(row["source"]), problems[row["problem"]], Options(baseline="none")
            )
            apart = f"{theirs - alone.score_us:+.2f} µs, {theirs / alone.score_us - 1:+.2%}" if alone.score_us else ""
            click.echo(f"| {row['id']} | {theirs} | {alone.score_us or alone.verdict} | {apart} |")


@click.command(help=__doc__)
@click.argument("checkout", type=CHECKOUT)
@click.option("--peer", type=CHECKOUT, help="KernelGYM's checkout.")
@click.option("--shipped", default=0.0, help="Also run the peer as it ships, for at most so many seconds.")
@click.option("--run", type=CHECKOUT, help="A KernelBench run's folder.")
@click.option("--count", default=10, help="How many problems to draw.")
@click.option("--samples", default=1, help="How many of each problem.")
@click.option(
    "--small", is_flag=True, help="Only problems with up to 64 MiB of inputs, and 256 MiB of weights or from a layer."
)
@click.option("--lanes", multiple=True, default=["8"], help="Our side runs once for each.")
@click.option("--seed", default=0, help="Of the draw.")
@click.option("--alone", default=0, help="How many accepted samples to grade again.")
@click.option("--seconds", default=3600.0, help="Each side is stopped after so long.")
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="A new folder for all sides' files.")
def main(checkout, peer, shipped, run, count, samples, small, lanes, seed, alone, seconds, keep):
    paths, chance = checkout.glob("KernelBench/level[123]/*_*.py"), random.Random(seed)
    problems = {f"{path.parent.name}/{path.name.partition('_')[0]}": path for path in paths}
    rows = draw(problems, run, count, samples, small, chance)
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        (work := keep or Path(os.environ["GRADER_HOME"], "race")).mkdir()
        (work / "samples.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        click.echo("| Side | Whole command | Finished | Right |")
        batch, graded = [sys.executable, "-m", "grader", "batch", "samples.jsonl", "--problems", checkout], {}
        for each in lanes:
            took, _ = timed(["env", f"GRADER_LANES={each}", *batch, "--out", each], work, f"ours-{each}", seconds)
            graded[each] = list(map(json.loads, (work / each / "results.jsonl").read_text().splitlines()))
            say(f"grade batch, {each} lanes", took, [one["verdict"] == "accepted" for one in graded[each]], len(rows))
            print_phases(graded[each])
        for side, flags, most in (("fastest", [], seconds), ("shipped", ["--shipped"], shipped)):
            if peer and most:
                command = [sys.executable, Path(__file__).with_name("kernelgym_peer.py"), peer, "samples.jsonl", *flags]
                took, printed = timed(command, work, side, most)
                say(f"KernelGYM, {side}", took, [json.loads(each)["right"] for each in printed.splitlines()], len(rows))
        for each, results in graded.items() if alone else ():
            timed_ones = list({one["problem"]["name"]: one for one in results if one["score_us"]}.values())
            click.echo(f"With {each} lanes:")
            compare_alone(chance.sample(timed_ones, min(alone, len(timed_ones))), rows, problems)


if __name__ == "__main__":
    main()
