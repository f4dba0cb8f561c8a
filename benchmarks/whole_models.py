"""Whether the intervals and ties of whole models hold from one grading to the next. Needs a GPU.

python benchmarks/whole_models.py KERNELBENCH_FILE... [--gradings 10] [--precision 0.01]

Each model is its own submission. An interval covers if it holds the median of all the gradings.
"""

import argparse
import itertools
import os
import statistics
import tempfile
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.core.ranks import Measured


def row(name, results):
    scores = [Measured.of(each.score_us, each.score_low_us, each.score_high_us, each.clock) for each in results]
    times, pairs = [each.time for each in scores], list(itertools.combinations(scores, 2))
    median, half = statistics.median(times), statistics.median(each.high - each.low for each in scores) / 2
    covered, tied = sum(each.low <= median <= each.high for each in scores), sum(a.ties(b) for a, b in pairs)
    figures = f"{median:.1f} | {min(times):.1f} to {max(times):.1f} | ±{half:.1f}"
    return f"| {name} | {figures} | {covered} of {len(scores)} | {tied} of {len(pairs)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--gradings", type=int, default=10)
    parser.add_argument("--precision", type=float)
    arguments = parser.parse_args()
    options = Options(device="cuda", baseline="none", precision=arguments.precision)
    print("| Model | Median, µs | Range | 95% interval | Cover | Pairs that tie |")
    with Grader() as grader:
        for problem in map(load_problem, arguments.models):
            itself = Submission.from_source(problem.baseline)
            results = [grader.grade(itself, problem, options) for _ in range(arguments.gradings)]
            assert all(each.accepted for each in results), [each.message for each in results]
            print(row(problem.name, results), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
