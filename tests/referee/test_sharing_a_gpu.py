"""Other gradings and other programs on the same card."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from grader import Options, Submission

pytestmark = pytest.mark.gpu
PROBLEM = Path(__file__).parents[1] / "suites/problems/square"
HONEST = Submission.from_source("import torch\ndef run(x, out):\n    torch.mul(x, x, out=out)\n")
OPTIONS = Options(device="cuda", cases=("cuda",))
NEIGHBOUR = """
import sys, time, torch
print(flush=True)
sys.stdin.readline()
x = torch.ones(1 << 26, device="cuda")
print(flush=True)
sys.stdin.readline()
end = time.monotonic() + 60
while time.monotonic() < end:
    x.mul_(1).sum().item()
"""


@contextlib.contextmanager
def neighbour():
    """Yields a function that moves it on: first to holding a context, then to using it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR], **pipes, bufsize=0) as process:

        def step(wait):
            process.stdin.write(b"\n")
            if wait:
                process.stdout.readline()

        try:
            process.stdout.readline()
            yield step
        finally:
            process.kill()


def test_two_gradings_take_turns(warm):
    stages = []
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(warm.grade, HONEST, PROBLEM, OPTIONS, on_progress=stages.append) for _ in range(2)]
    results = [future.result() for future in futures]
    assert [(each.verdict, each.host.other_gpu_processes) for each in results] == [("accepted", 0)] * 2
    assert "waiting" in {step.stage for step in stages}


def test_an_idle_neighbour_is_recorded_and_a_busy_one_voids_the_grading(warm):
    with neighbour() as step:
        step(wait=True)
        idle = warm.grade(HONEST, PROBLEM, OPTIONS)
        assert idle.accepted, idle.message
        assert "another program held the GPU" in idle.unrankable

        def wake(progress):
            if progress.stage == "loading":
                step(wait=False)

        for result in (warm.grade(HONEST, PROBLEM, OPTIONS, on_progress=wake), warm.grade(HONEST, PROBLEM, OPTIONS)):
            assert (result.verdict, result.score_us) == ("grader_error", None)
            assert "Another program" in result.message


def test_a_program_that_starts_during_a_grading_voids_it(warm):
    slow_to_load = Submission.from_source("import time\ntime.sleep(1)\n" + HONEST.source)
    with neighbour() as step:

        def arrive(progress):
            if progress.stage == "loading":
                step(wait=True)
                step(wait=False)

        result = warm.grade(slow_to_load, PROBLEM, OPTIONS, on_progress=arrive)
    assert (result.verdict, result.score_us) == ("grader_error", None)
