"""The outside clock beside CUDA events, CUPTI, Triton's do_bench and pygpubench, on the same kernels. Needs a GPU.

python benchmarks/clocks.py [--gradings 20] [--steadiness-of GLOB]...
"""

import argparse
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import peer

from grader import Grader, Options, load_problem

FOLDER = Path(__file__).parent / "kernels"
SUBMISSION = FOLDER / "submission.py"
REPEATED = ("empty", "spin_1[um]s", "spin_10*", "relu_*", "sync1_*", "matmul_*")
ONCE = ("spin_5ms", "read_*", "write_*", "sweep_*", "sync10_*", "probe", "matmuls_*")
BY_PYGPUBENCH = ("empty", "spin_10us", "spin_1ms", "relu_1024", "relu_4096", "read_4096")
"""Only some, since it takes about 14 s for each."""


def grade(grader, cases, **options):
    result = grader.grade(SUBMISSION, FOLDER, Options(device="cuda", cases=cases, **options))
    assert result.accepted, result.message
    return {case.name: case for case in result.cases}


def make_case(*, seed, kind, amount):
    import torch

    peer.kernel = lambda out, x: peer.load(SUBMISSION).run(x, kind, amount, out)
    problem = peer.load(FOLDER / "problem.py")
    made = problem.generate(torch.Generator("cuda").manual_seed(seed), kind, amount)
    return (made["out"], made["x"]), (problem.reference(made["x"], kind, amount), 1e-6, 1e-6)


def by_pygpubench():
    cases = [case for case in load_problem(FOLDER).cases if peer.INSTALLED and case.name in BY_PYGPUBENCH]
    return {case.name: statistics.median(peer.times_us(make_case, case.params, 31)) for case in cases}


def in_one_process():
    """For each case: CUDA events and CUPTI after the referee's own flush, and do_bench after its own."""
    import torch
    from triton.testing import do_bench

    from grader.referee.timing.cuda_rig import CudaRig

    rig = CudaRig()
    generate, run = peer.load(FOLDER / "problem.py").generate, peer.load(SUBMISSION).run
    calls = {
        case.name: partial(run, **generate(torch.Generator("cuda"), **case.params))
        for case in load_problem(FOLDER).cases
    }
    times = {}
    for name, call in calls.items():
        call()
        events = rig.time_by_events(call, 31, flush=True, hold="sync" not in name)
        times[name] = [events, do_bench(call, warmup=5, rep=20, return_mode="median") * 1e3]
    for name, call in calls.items():  # last, because the profiler slows every later launch
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            rig.time_by_events(call, 11, flush=True, hold=False)
        kernels = [each for each in profile.events() if each.device_type == torch.autograd.DeviceType.CUDA]
        theirs = [each.device_time for each in kernels if each.name not in ("overwrite", "discard", "empty")]
        times[name].append(sum(theirs) / 11)
    return torch.cuda.get_device_name(), times


def print_steadiness(runs):
    print("| Kernel | Median, µs | Range of 10, µs | Interval, µs | Intervals that cover |")
    for name in runs[0]:
        cases = [each[name] for each in runs]
        times = [case.time_us for case in cases]
        median = statistics.median(times)
        covered = sum(case.low_us <= median <= case.high_us for case in cases)
        half = statistics.median(case.high_us - case.low_us for case in cases) / 2
        tens = [times[start : start + 10] for start in range(0, len(times) - 9, 10)]
        ranges = ", ".join(f"{max(ten) - min(ten):.2f}" for ten in tens)
        print(f"| {name} | {median:.2f} | {ranges} | ±{half:.2f} | {covered} of {len(runs)} |")


def print_ordering(runs):
    for fast, slow in (("spin_10us", "spin_10.5us"), ("spin_100us", "spin_101us")):
        if fast in runs[0] and slow in runs[0]:
            right = sum(runs[number - 1][fast].time_us < each[slow].time_us for number, each in enumerate(runs))
            print(f"{fast} beats {slow} in {right} of {len(runs)} pairs of separate gradings")


def print_throttling(cases):
    print()
    for case in (cases["matmul_8192"], cases["matmuls_8192"]):
        samples = [each for each in case.samples_us if each]
        first, last = (statistics.median(half) for half in (samples[: len(samples) // 2], samples[len(samples) // 2 :]))
        print(f"{case.name}: the samples' halves read {first:.1f} and {last:.1f} µs, SM clock {case.sm_clock_mhz} MHz")


def print_cache(grader):
    print("\n| L2 treatment | Latency probe, ns a load | read_2048, µs |")
    for name, options in (("cold", {}), ("--no-discard", {"discard": False}), ("--warm-cache", {"warm_cache": True})):
        cases = grade(grader, ("empty", "probe", "read_2048"), **options)
        latency = (cases["probe"].time_us - cases["empty"].time_us) * 1000 / 256
        print(f"| {name} | {latency:.0f} | {cases['read_2048'].time_us:.2f} |")


def print_peers(runs):
    isolated = by_pygpubench()
    card, peers = in_one_process()
    print(f"\n{card}, µs\n| Kernel | Outside clock | CUDA events | do_bench | CUPTI | pygpubench |")
    for name, others in peers.items():
        ours = statistics.median(each[name].time_us for each in runs if name in each)
        cells = [*(f"{time:.2f}" for time in (ours, *others)), f"{isolated[name]:.2f}" if name in isolated else ""]
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gradings", type=int, default=20)
    parser.add_argument("--steadiness-of", action="append", metavar="GLOB", help="only that table, for these kernels")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # a run that is cut short keeps the tables that it finished
    with Grader() as grader:
        runs = [grade(grader, tuple(arguments.steadiness_of or REPEATED)) for _ in range(arguments.gradings)]
        print_steadiness(runs)
        print_ordering(runs)
        if arguments.steadiness_of:
            return
        once = grade(grader, ONCE)
        print_throttling(runs[-1] | once)
        print_cache(grader)
    print_peers([*runs, once])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
