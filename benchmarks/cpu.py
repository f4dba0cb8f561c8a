"""Start-up times, the CPU clock's accuracy, and how the cost grows with rounds and with input. Needs no GPU.

python benchmarks/cpu.py
"""

import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.core.problem import Case
from grader.grading import selftest
from grader.host import paths

GRADE = Path(sys.executable).with_name("grade")
SWIZZLE = Path(__file__).parent.parent / "problems/nvfp4_swizzle/submissions/accepted/torch_eager.py"
RELU = Submission.from_source("import torch\ndef relu(x, out): torch.fmax(x, x.new_zeros(()), out=out)")


def command_seconds(*command, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.monotonic() - start)
    return statistics.median(times)


def graded(grader, submission, problem, cases, mode):
    options = Options(device="cpu", mode=mode)
    results = [grader.grade(submission, dataclasses.replace(problem, cases=tuple(cases)), options) for _ in range(3)]
    assert all(result.accepted for result in results)
    return sorted(results, key=lambda result: result.wall_seconds)[1]


def main(home):
    record = f"{home}/record.json"
    check = ("--problem", "nvfp4_swizzle", "--mode", "test", "--device", "cpu", "--record", record)
    self_check = command_seconds(GRADE, SWIZZLE, *check)
    import_torch = command_seconds(sys.executable, "-c", "import torch")
    print(
        f"self-check: {self_check:.2f} s, {self_check / import_torch:.1f} times importing torch ({import_torch:.2f} s)"
    )
    print(f"grade --help: {command_seconds(GRADE, '--help'):.2f} s")
    print(f"grade verify: {command_seconds(GRADE, 'verify', record, '--key', f'{paths.personal_key()}.pub'):.2f} s")
    with Grader() as grader:
        burn = [Case(name="burn", params={"microseconds": 2000})]
        print(f"2 ms reads {graded(grader, selftest.submission(), selftest.problem(), burn, 'ranked').score_us:.0f} µs")
        for count, size in ((50, 1000), (500, 1000), (1, 4_000_000), (1, 40_000_000)):
            cases = [Case(name=f"case{number}", params={"shape": [size]}) for number in range(count)]
            result = graded(grader, RELU, load_problem("relu"), cases, "test")
            print(f"{sum(case.calls for case in result.cases)} rounds of {size} elements: {result.wall_seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main(os.environ["GRADER_HOME"])
