"""Whether each KernelBench problem of levels 1 to 3 accepts its own model in test mode. Prints the whole count.

python benchmarks/kernelbench.py KernelBench
python benchmarks/kernelbench.py KernelBench --only level1/25 --only 'level3/3?'
python benchmarks/kernelbench.py KernelBench --sample 40 --seed 1 --seconds 120
"""

import argparse
import collections
import fnmatch
import math
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from survey import cancel_after

from grader import Cancelled, Grader, GraderError, Options, Submission, load_problem


def problems_in(checkout):
    """By names such as level1/25, in order."""
    root = checkout / "KernelBench" if (checkout / "KernelBench/level1").is_dir() else checkout
    found = {(path.parent.name, int(path.name.split("_")[0])): path for path in root.glob("level[123]/[0-9]*_*.py")}
    return {f"{level}/{number}": path for (level, number), path in sorted(found.items())}


def grade_own_model(grader, path, device, seconds):
    """The verdict, and what there is to say. The submission is a copy of the problem's file, as a model would write."""
    try:
        submission = Submission.from_source(f"{path.read_text(encoding='utf-8')}\n\nModelNew = Model\n")
        with cancel_after(seconds) as cancel:
            result = grader.grade(submission, load_problem(path), Options(mode="test", device=device), cancel=cancel)
    except Cancelled:
        return "cut short", ""
    except GraderError as error:
        return "not loaded", str(error)
    return result.verdict.value, " ".join(result.notes) if result.accepted else result.message


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", action="append", metavar="GLOB", help="names such as level1/25; may be repeated")
    parser.add_argument("--sample", type=int, metavar="N", help="a random draw of N problems, in random order")
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    parser.add_argument("--seconds", type=float, default=math.inf, help="for the whole run")
    parser.add_argument("--seconds-each", type=float, default=600.0)
    arguments = parser.parse_args()
    every = problems_in(arguments.checkout)
    names = [name for name in every if any(fnmatch.fnmatchcase(name, each) for each in arguments.only or ["*"])]
    if not names:
        parser.error(f"None of the {len(every)} problems under {arguments.checkout} is chosen.")
    if arguments.sample is not None:
        names = random.Random(arguments.seed).sample(names, max(0, min(arguments.sample, len(names))))
    counts, began = collections.Counter(), time.monotonic()
    with Grader() as grader:
        for name in names:
            start = time.monotonic()
            if (left := began + arguments.seconds - start) <= 0:
                counts["not tried"] += 1
                continue
            verdict, words = grade_own_model(grader, every[name], arguments.device, min(left, arguments.seconds_each))
            counts[verdict] += 1
            line = f"{name:<11} {verdict:<14} {time.monotonic() - start:6.1f} s  {' '.join(words.split())[:300]}"
            print(line.rstrip(), flush=True)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    print(f"\nOf {len(names)} chosen from {len(every)}, in {time.monotonic() - began:.0f} s: {tally}.")
    return 0 if counts["accepted"] == len(names) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        sys.exit(main())
