"""Short kernels in a batch: their times beside those of rankable gradings, the pace, and the memory. Needs a GPU.

python benchmarks/company.py [--samples 2000] [--alone 3]

With --alone 0 the batch only checks, which is enough to show the memory.
"""

import contextlib
import os
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import psutil

from grader import Grader, Options, Sample, grade_batch
from grader.host import devices

RELU = Path(__file__).parents[1] / "problems/relu"
SOURCE = RELU / "submissions/accepted/torch_eager.py"
PHASES = ("starting", "waiting", "preparing", "calibrating", "loading", "timing", "finishing")


def memory_mib(gpu):
    """Of this process, of the largest under it, which a leak in a kept referee would raise, and the card's."""
    me = psutil.Process()
    others = [0]
    for each in me.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            others.append(each.memory_info().rss)
    return me.memory_info().rss >> 20, max(others) >> 20, gpu.memory().held >> 20 if gpu else 0


def print_agreement(by_themselves, accepted):
    click.echo("| Case | Alone, µs | In the batch: median | Least | Most | Within 1% or 0.5 µs |")
    for number, case in enumerate(by_themselves[0].cases):
        one = statistics.median(each.cases[number].time_us for each in by_themselves)
        times = sorted(each[number] for each in accepted)
        near = sum(abs(each - one) <= max(0.5, one / 100) for each in times)
        figures = " | ".join(f"{each:.2f}" for each in (one, statistics.median(times), times[0], times[-1]))
        click.echo(f"| {case.name} | {figures} | {near} of {len(times)} |")


@click.command(help=__doc__)
@click.option("--samples", default=40)
@click.option("--alone", default=3, help="How many gradings have the card to themselves.")
@click.option("--case", "cases", multiple=True, default=["1024x1024", "4096x4096"])
def main(samples, alone, cases):
    gpu, accepted, held, phases = devices.choose("auto"), [], [], Counter()
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"], Grader() as grader:
        by_themselves = [grader.grade(SOURCE, RELU, Options(cases=cases)) for _ in range(alone)]
        options = Options(cases=cases, precision=0.01) if alone else Options(cases=cases, mode="test")
        click.echo("| Samples | Accepted | Seconds | Most MiB in this process | In one under it | On the card |")
        began, tenth = time.monotonic(), max(1, samples // 10)
        for _, result in grade_batch((Sample(n, "relu", SOURCE) for n in range(samples)), None, options, grader=grader):
            if result.accepted:  # whole results, kept here, would read as the grader's own growth
                accepted.append([case.time_us for case in result.cases])
            phases.update(result.phase_seconds)
            held.append(memory_mib(gpu))
            if len(held) % tenth == 0:
                most = " | ".join(str(max(each)) for each in zip(*held[-tenth:], strict=True))
                click.echo(f"| {len(held)} | {len(accepted)} | {time.monotonic() - began:.0f} | {most} |")
        seconds = time.monotonic() - began
    click.echo(f"{len(accepted)} of {samples} accepted, {seconds / samples:.2f} s each, on {result.host.device}")
    if alone:
        print_agreement(by_themselves, accepted)
    click.echo("A sample's mean seconds: " + ", ".join(f"{name} {phases[name] / samples:.2f}" for name in PHASES))


if __name__ == "__main__":
    main()
