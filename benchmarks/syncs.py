"""What a sync adds to a call's time, for passed and returned outputs. Needs a GPU.

python benchmarks/syncs.py [--gradings 1] [--delivery passed|returned] [--precision SHARE] [GLOB...]

A case is named for its language, its size, the µs that it spins first, and its habit.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from grader import Grader, Options

FOLDER = Path(__file__).parent / "syncs"
CALLS = [
    *((language, size, 0) for size in (1024, 4096) for language in ("cuda", "triton", "torch")),
    *(("cuda", 1024, spin_us) for spin_us in (950, 1300, 5000)),
]
CASES = [
    *((*call, habit) for call in CALLS for habit in ("none", "sync")),
    *(("torch", 1024, 0, habit) for habit in ("stream-sync", "item", "sync-midway", "item-midway")),
]
CASE = '{{ name = "{0}_{1}_{2}_{3}", params = {{ language = "{0}", size = {1}, spin_us = {2}, habit = "{3}" }} }}'
SPEC = """version = 1
name = "syncs"
entry = "run"
inputs = ["x", "how"]
cases = [{cases}]
outputs.out = {{ match = "value", delivery = "{delivery}" }}
"""


def write_problem(folder, delivery):
    source = (FOLDER / "problem.py").read_text().replace("RETURNED = False", f"RETURNED = {delivery == 'returned'}")
    (folder / "problem.py").write_text(source)
    cases = ", ".join(CASE.format(*each) for each in CASES)
    (folder / "problem.toml").write_text(SPEC.format(cases=cases, delivery=delivery))
    return folder


def print_table(delivery, results):
    graded = {cases[0].name: cases for cases in zip(*(result.cases for result in results), strict=True)}
    medians = {name: statistics.median(case.time_us for case in cases) for name, cases in graded.items()}
    print(f"{results[0].host.device}, {delivery} outputs, µs\n| Case | Each grading | Added | Hand-shake | Notes |")
    for name, cases in graded.items():
        plain = medians.get(f"{name.rpartition('_')[0]}_none")
        added = f"{medians[name] - plain:+.2f}" if plain and not name.endswith("none") else ""
        times, notes = ", ".join(f"{case.time_us:.2f}" for case in cases), [note[:28] for note in cases[0].notes]
        print(f"| {name} | {times} | {added} | {cases[0].handshake} | {'; '.join(notes)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", metavar="GLOB")
    parser.add_argument("--gradings", type=int, default=1)
    parser.add_argument("--delivery", choices=["passed", "returned"])
    parser.add_argument("--precision", type=float)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options = Options(device="cuda", cases=tuple(arguments.patterns), precision=arguments.precision)
    with Grader() as grader, tempfile.TemporaryDirectory() as folder:
        for delivery in [arguments.delivery] if arguments.delivery else ["passed", "returned"]:
            problem = write_problem(Path(folder), delivery)
            results = [grader.grade(FOLDER / "submission.py", problem, options) for _ in range(arguments.gradings)]
            assert all(result.accepted for result in results), [result.message for result in results]
            print_table(delivery, results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
