"""How long one grading of a small and a large case takes, by language and interface. Needs a GPU.

python benchmarks/waiting.py

Nothing comes from the compile cache. All but the command are warm, and a batch times to 1%. The service's jobs pass
through the queue, as a contest's do.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from api import server

from grader import Client, Grader, Options, Sample, grade_batch
from grader.host.devices import choose

ACCEPTED = Path(__file__).parents[1] / "problems/relu/submissions/accepted"
FILES = ("torch_eager.py", "triton_blocks.py", "cuda_blocks.cu" if choose("auto") else "cpp_loop.cpp")
CASES = ("1024x1024", "8192x8192")


def options(case, **more):
    return Options(cases=(case,), compile_cache=False, **more)


def by_command(path, case):
    command = [sys.executable, "-m", "grader", path, "--problem", "relu", "--no-compile-cache", "--case", case]
    return subprocess.run(command, capture_output=True).returncode == 0


def by_call(grader, path, case):
    return grader.grade(path, "relu", options(case)).accepted


def by_request(client, path, case):
    return client.grade(path, "relu", Options(cases=(case,))).accepted


def by_batch(grader, path, case):
    [(_, result)] = grade_batch([Sample(0, "relu", path)], None, options(case, precision=0.01), grader=grader)
    return result.accepted


def report(name, grade):
    seconds = []
    for file, case in itertools.product(FILES, CASES):
        began = time.monotonic()
        assert grade(ACCEPTED / file, case), (name, file, case)
        seconds.append(f"{time.monotonic() - began:.1f}")
    print(f"| {name} | {' | '.join(seconds)} |", flush=True)


def main(folder):
    print(f"| Seconds | {' | '.join(map(', '.join, itertools.product(FILES, CASES)))} |")
    with Grader() as grader:
        grader.check_device()
        report("Grader", partial(by_call, grader))
        report("batch", partial(by_batch, grader))
    with server(folder, None) as url, contextlib.closing(Client(url)) as client:
        by_request(client, ACCEPTED / FILES[0], CASES[0])
        report("grade api", partial(by_request, client))
    report("command", by_command)


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        main(os.environ["GRADER_HOME"])
