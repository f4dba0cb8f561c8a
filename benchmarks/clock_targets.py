"""How steady the outside clock is, and how near to CUDA events, on the kernels that test it most. Needs a GPU.

python benchmarks/clock_targets.py [--gradings 10] [--swizzle] [--seconds S] [--json FILE]

Each grading is in new processes. An interval covers if it holds the median of all of them.
"""

import argparse
import dataclasses
import json
import math
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import clocks
import peer

from grader import Grader, Options, load_problem

SWIZZLE = Path(__file__).parent.parent / "problems/nvfp4_swizzle"
TRITON = SWIZZLE / "submissions/accepted/triton_tiles.py"
SCORED = ("rows28672_d8192", "rows131072_d8192")
REPEATED = ("empty", "relu_1024", "relu_2048", "relu_4096", "relu_8192")
TWICE = ("spin_10us", "spin_1ms", "sweep_4096*", "sync1_*")


def grade(grader, submission, problem, cases, log):
    result = grader.grade(submission, problem, Options(device="cuda", cases=cases))
    assert result.accepted, result.message
    if log:
        with log.open("a") as file:
            print(json.dumps(dataclasses.asdict(result), default=str), file=file)
    return {case.name: case for case in result.cases}


def by_events(names):
    """In this process, after the referee's own flush."""
    import torch

    from grader.referee.timing.cuda_rig import CudaRig

    rig, times = CudaRig(), {}
    for folder, submission in ((clocks.FOLDER, clocks.SUBMISSION), (SWIZZLE, TRITON)):
        problem, generate = load_problem(folder), peer.load(folder / "problem.py").generate
        function = getattr(peer.load(submission), problem.entry)
        for case in (each for each in problem.cases if each.name in names):
            call = partial(function, **generate(torch.Generator("cuda"), **case.params))
            call()
            times[case.name] = rig.time_by_events(call, 101, flush=True, hold="sync" not in case.name)
    return torch.cuda.get_device_name(), times


def print_table(graded, card, events):
    print(f"{card}, µs. The excess is over CUDA events, above the kernel that copies one number.")
    print("| Kernel | Gradings | Median | Range | Interval | Cover | CUDA events | Excess |")
    medians = {name: statistics.median(case.time_us for case in cases) for name, cases in graded.items()}
    for name, cases in graded.items():
        times, median = [case.time_us for case in cases], medians[name]
        half = statistics.median(case.high_us - case.low_us for case in cases) / 2
        covered = sum(case.low_us <= median <= case.high_us for case in cases)
        excess = median - medians["empty"] - (events[name] - events["empty"])
        figures = f"{median:.2f} | {max(times) - min(times):.2f} | ±{half:.2f} | {covered} | {events[name]:.2f}"
        print(f"| {name} | {len(cases)} | {figures} | {excess:+.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gradings", type=int, default=10)
    parser.add_argument(
        "--swizzle", action="store_true", help="only the Triton swizzle, and the kernel that it is set against"
    )
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no grading after this long")
    parser.add_argument("--json", type=Path, metavar="FILE", help="add each grading's result to it, a line each")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    graded, deadline = {}, time.monotonic() + arguments.seconds
    with Grader() as grader:
        for number in range(arguments.gradings):
            wanted = REPEATED[: number == 0] if arguments.swizzle else REPEATED + TWICE * (number < 2)
            cases = grade(grader, clocks.SUBMISSION, clocks.FOLDER, wanted, arguments.json) if wanted else {}
            cases |= grade(grader, TRITON, SWIZZLE, SCORED, arguments.json)
            print(*(f"{name} {case.time_us:.2f}" for name, case in cases.items()), sep=", ")
            for name, case in cases.items():
                graded.setdefault(name, []).append(case)
            if time.monotonic() > deadline:
                break
    print_table(graded, *by_events(graded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
