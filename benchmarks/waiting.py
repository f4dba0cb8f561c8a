"""How long a contestant waits, beside pygpubench. Needs a GPU.

python benchmarks/waiting.py
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import peer

from grader import Grader, Options, load_problem
from grader.host.devices import choose

PROBLEMS = Path(__file__).parent.parent / "problems"
TRITON = PROBLEMS / "nvfp4_swizzle/submissions/accepted/triton_tiles.py"
SMALL = [case for case in load_problem("nvfp4_swizzle").cases if case.timed and not case.weight]
PEER_CASES, PEER_REPEATS = 3, 100


def make_case(*, seed, rows, d):
    import torch

    peer.kernel = lambda out, scales: peer.load(TRITON).nvfp4_sf_linear_to_swizzled(scales, out)
    problem = peer.load(PROBLEMS / "nvfp4_swizzle/problem.py")
    made = problem.generate(torch.Generator("cuda").manual_seed(seed), rows, d)
    return (made["out"], made["scales"]), (problem.reference(made["scales"]),)


def seconds(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def cold_command():
    cases = [word for case in SMALL for word in ("--case", case.name)]
    command = [sys.executable, "-m", "grader", TRITON, "--problem", "nvfp4_swizzle", "--no-compile-cache", *cases]
    subprocess.run(command, check=True, capture_output=True)


def main():
    print(f"{choose('cuda').name}; the {len(SMALL)} small nvfp4_swizzle cases, in Triton, compiled afresh", flush=True)
    with Grader() as grader:
        grader.check_device()
        grader.grade(TRITON, "nvfp4_swizzle", Options(mode="test", cases=("rows3_d16",), compile_cache=False))
        options = Options(cases=tuple(case.name for case in SMALL), compile_cache=False)
        result = grader.grade(TRITON, "nvfp4_swizzle", options)
        assert result.accepted, result.message
        print(f"warm grader: {result.wall_seconds:.1f} s")
    cold = seconds(cold_command)
    print(f"cold command: {cold:.1f} s", flush=True)
    if not peer.INSTALLED:
        return
    sample = SMALL[:: len(SMALL) // PEER_CASES][:PEER_CASES]
    each = [seconds(partial(peer.times_us, make_case, case.params, PEER_REPEATS)) for case in sample]
    scaled = sum(each) / len(each) * len(SMALL)
    print(f"pygpubench: {', '.join(f'{one:.1f}' for one in each)} s; scaled, {scaled:.0f} s: {scaled / cold:.1f}x ours")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
