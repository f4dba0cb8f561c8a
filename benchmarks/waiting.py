"""How long a contestant waits, beside pygpubench, and how much GPU memory the referee holds. Needs a GPU.

python benchmarks/waiting.py
"""

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.clerk.devices import choose

PROBLEMS = Path(__file__).parent.parent / "problems"
TRITON = PROBLEMS / "nvfp4_swizzle/submissions/accepted/triton_tiles.py"
SMALL = [case for case in load_problem("nvfp4_swizzle").cases if case.timed and not case.weight]
PEER_CASES, PEER_REPEATS = 3, 100


@functools.cache
def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def make_case(*, seed, rows, d):
    """This and `kernel` run in pygpubench's child process."""
    import torch

    problem = load(PROBLEMS / "nvfp4_swizzle/problem.py")
    made = problem.generate(torch.Generator("cuda").manual_seed(seed), rows, d)
    return (made["out"], made["scales"]), (problem.reference(made["scales"]),)


def kernel(out, scales):
    load(TRITON).nvfp4_sf_linear_to_swizzled(scales, out)


def seconds(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def cold_command():
    cases = [word for case in SMALL for word in ("--case", case.name)]
    command = [sys.executable, "-m", "grader", TRITON, "--problem", "nvfp4_swizzle", "--no-compile-cache", *cases]
    subprocess.run(command, check=True, capture_output=True)


def peer(case):
    import pygpubench
    import waiting

    options = {"landlock": False, "mseal": False, "allow_root": True}
    result = pygpubench.do_bench_isolated("waiting.kernel", waiting.make_case, case.params, PEER_REPEATS, 1, **options)
    assert result.time_us


def referee_memory(grader, case):
    """The most that NVML shows for one process while the case is timed. The player allocates nothing."""
    gpu, timing, most = choose("cuda"), False, 0

    def look(step):
        nonlocal timing, most
        if timing:
            most = max(most, *(each.usedGpuMemory for each in gpu.ask("ComputeRunningProcesses")))
        timing = step.stage == "timing"

    source = "import torch\nZERO = torch.tensor(0.0)\ndef relu(x, out): torch.fmax(x, ZERO, out=out)"
    result = grader.grade(Submission.from_source(source), "relu", Options(cases=(case,)), on_progress=look)
    assert result.accepted, result.message
    return f"{most >> 20} MiB after {result.cases[0].calls} calls"


def main():
    print(f"{choose('cuda').name}; the {len(SMALL)} small nvfp4_swizzle cases, in Triton, compiled afresh", flush=True)
    with Grader() as grader:
        grader.check_device()
        grader.grade(TRITON, "nvfp4_swizzle", Options(mode="test", cases=("rows3_d16",), compile_cache=False))
        options = Options(cases=tuple(case.name for case in SMALL), compile_cache=False)
        result = grader.grade(TRITON, "nvfp4_swizzle", options)
        assert result.accepted, result.message
        print(f"warm grader: {result.wall_seconds:.1f} s")
        for case in ("1024x1024", "8192x8192"):
            print(f"referee's GPU memory, relu {case}: {referee_memory(grader, case)}")
    cold = seconds(cold_command)
    print(f"cold command: {cold:.1f} s", flush=True)
    if importlib.util.find_spec("pygpubench") is None:
        return
    each = [seconds(lambda case=case: peer(case)) for case in SMALL[:: len(SMALL) // PEER_CASES][:PEER_CASES]]
    scaled = sum(each) / len(each) * len(SMALL)
    print(f"pygpubench: {', '.join(f'{one:.1f}' for one in each)} s; scaled, {scaled:.0f} s: {scaled / cold:.1f}x ours")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
