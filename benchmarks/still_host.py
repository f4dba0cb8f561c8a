"""What stopping the player's processes costs an honest call. Needs a GPU.

python benchmarks/still_host.py [--gradings 5]

The other side is a copy of this grader that never stops them. The two take turns on the GPU.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASES = ("empty", "spin_10us", "relu_1024", "sync1_relu_256", "sync1_relu_4096")
NEVER_STOPS = "\nGPU_RULES = replace(GPU_RULES, waking_rounds=0)\n"
GRADE = """
import json, sys, clocks, grader
with grader.Grader() as engine:
    gradings = [clocks.grade(engine, tuple(sys.argv[2:])) for _ in range(int(sys.argv[1]))]
print(json.dumps({name: [each[name].time_us for each in gradings] for name in gradings[0]}))
"""


def copy_that_never_stops(folder):
    for package in ("grader",):
        shutil.copytree(HERE.parent / package, folder / package)
    with open(folder / "grader/referee/timing/rules.py", "a") as rules:
        rules.write(NEVER_STOPS)
    return folder


def times_by(source, gradings):
    path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", GRADE, str(gradings), *CASES]
    return json.loads(subprocess.check_output(command, cwd=HERE, env=os.environ | {"PYTHONPATH": path}))


def describe(times):
    return f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gradings", type=int, default=5)
    gradings = parser.parse_args().gradings
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        sources = HERE.parent, copy_that_never_stops(Path(folder))
        still, running = pool.map(lambda source: times_by(source, gradings), sources)
    print("| Kernel | Host stopped, µs | Host running, µs | Cost, µs |")
    for name in CASES:
        cost = statistics.median(still[name]) - statistics.median(running[name])
        print(f"| {name} | {describe(still[name])} | {describe(running[name])} | {cost:+.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main()
