"""The outside clock beside CUDA events, CUPTI and Triton's do_bench, on the same kernels. Needs a GPU.

python benchmarks/clocks.py [--gradings 20]
"""

import argparse
import runpy
import statistics
from functools import partial
from pathlib import Path

from grader import Grader, Options, load_problem

FOLDER = Path(__file__).parent / "kernels"
REPEATED = ("empty", "spin_1[um]s", "spin_10*", "relu_*")
ONCE = ("spin_5ms", "read_*", "write_*", "*sync*", "probe", "matmul_*")


def grade(grader, cases, **options):
    result = grader.grade(FOLDER / "submission.py", FOLDER, Options(device="cuda", cases=cases, **options))
    assert result.accepted, result.message
    return {case.name: case for case in result.cases}


def in_one_process():
    """For each case: CUDA events and CUPTI after the referee's own flush, and do_bench after its own."""
    import torch
    from triton.testing import do_bench

    from grader.referee.cuda_rig import CudaRig

    rig = CudaRig(torch.device("cuda:0"), "cold")
    generate = runpy.run_path(str(FOLDER / "problem.py"))["generate"]
    run = runpy.run_path(str(FOLDER / "submission.py"))["run"]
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gradings", type=int, default=20)
    count = parser.parse_args().gradings
    with Grader() as grader:
        runs = [grade(grader, REPEATED) for _ in range(count)]
        once = grade(grader, ONCE)
        treatments = {
            name: grade(grader, ("empty", "probe", "read_2048"), **options)
            for name, options in (
                ("cold", {}),
                ("--no-discard", {"discard": False}),
                ("--warm-cache", {"warm_cache": True}),
            )
        }
    card, peers = in_one_process()

    print(f"{card}, µs\n\n| Kernel | Outside clock | Range of 10 | Covered | CUDA events | do_bench | CUPTI |")
    for name, others in peers.items():
        cases = [each[name] for each in runs] if name in runs[0] else [once[name]]
        times = [case.time_us for case in cases]
        middle = statistics.median(times)
        covered = sum(case.low_us <= middle <= case.high_us for case in cases)
        repeats = f"{max(times[:10]) - min(times[:10]):.2f} | {covered}/{count}" if len(cases) > 1 else " | "
        print(f"| {name} | {middle:.2f} | {repeats} | {' | '.join(f'{time:.2f}' for time in others)} |")

    print()
    for fast, slow in (("spin_10us", "spin_10.5us"), ("spin_100us", "spin_101us")):
        right = sum(runs[number - 1][fast].time_us < each[slow].time_us for number, each in enumerate(runs))
        print(f"{fast} beats {slow} in {right} of {count} pairs of separate gradings")
    matmul = once["matmul_8192"]
    samples = [each for each in matmul.samples_us if each]
    halves = [statistics.median(half) for half in (samples[: len(samples) // 2], samples[len(samples) // 2 :])]
    print(
        f"matmul: the samples' halves read {halves[0]:.1f} and {halves[1]:.1f} µs, SM clock {matmul.sm_clock_mhz} MHz"
    )

    print("\n| L2 treatment | Latency probe, ns a load | read_2048, µs |")
    for name, cases in treatments.items():
        latency = (cases["probe"].time_us - cases["empty"].time_us) * 1000 / 256
        print(f"| {name} | {latency:.0f} | {cases['read_2048'].time_us:.2f} |")


if __name__ == "__main__":
    main()
