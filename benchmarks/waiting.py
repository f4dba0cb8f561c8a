"""How long one grading of a small and a large case takes: of `relu` by language and interface, or else by format.

    python benchmarks/waiting.py
    python benchmarks/waiting.py PROBLEM[=SUBMISSION]...

Nothing comes from the compile cache. All but the command are warm, and a batch times to 1%. The service's jobs pass
through the queue. A contest's entry runs every case, so it has one figure a language. A PROBLEM, in any format, is
graded whole by `Grader`, with its own reference as the submission unless one is given.
"""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from api import server

from grader import Client, Grader, Options, Sample, Submission, grade_batch, load_problem
from grader.host.devices import choose

ACCEPTED = Path(__file__).parents[1] / "problems/relu/submissions/accepted"
FILES = ("torch_eager.py", "triton_blocks.py", "cuda_blocks.cu" if choose("auto") else "cpp_loop.cpp")
CASES = ("1024x1024", "8192x8192")
GRADE = (sys.executable, "-m", "grader")


def options(case, **more):
    return Options(cases=(case,), compile_cache=False, **more)


def command(*arguments):
    return subprocess.run([*GRADE, *arguments], capture_output=True, text=True, check=True).stdout


@contextlib.contextmanager
def contest(folder):
    """Its address, once it has graded an entry."""
    command("contest", "new", folder)
    (folder / "contest.toml").write_text('version = 1\nname = "Waiting"\nproblems = ["relu"]\n')
    command("contest", "open", folder, "relu", "--reason", "it is bundled")
    os.environ["GRADER_TOKEN"] = command("contest", "token", folder, "entrant").strip()
    with subprocess.Popen([*GRADE, "serve", folder, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(filter(None, map(re.compile(r"http://\S+/").search, process.stdout)))[0]
            command("submit", ACCEPTED / FILES[0], "--problem", "relu", "--server", url, "--mode", "test")
            yield url
        finally:
            process.terminate()


def by_command(path, case):
    return command(path, "--problem", "relu", "--no-compile-cache", "--case", case)


def by_entry(url, path, _):
    return command("submit", path, "--problem", "relu", "--server", url)


def by_call(grader, path, case):
    return grader.grade(path, "relu", options(case)).accepted


def by_request(client, path, case):
    return client.grade(path, "relu", Options(cases=(case,))).accepted


def by_batch(grader, path, case):
    [(_, result)] = grade_batch([Sample(0, "relu", path)], None, options(case, precision=0.01), grader=grader)
    return result.accepted


def report(name, grade, cases=CASES):
    seconds = []
    for file, case in itertools.product(FILES, cases):
        began = time.monotonic()
        assert grade(ACCEPTED / file, case), (name, file, case)
        seconds.append(f"{time.monotonic() - began:.1f}")
    print(f"| {name} | {' | '.join(seconds)} |", flush=True)


def interfaces(folder):
    print(f"| Seconds | {' | '.join(map(', '.join, itertools.product(FILES, CASES)))} |")
    with Grader() as grader:
        grader.check_device()
        report("Grader", partial(by_call, grader))
        report("batch", partial(by_batch, grader))
    with server(folder, None) as url, contextlib.closing(Client(url)) as client:
        by_request(client, ACCEPTED / FILES[0], CASES[0])
        report("grade api", partial(by_request, client))
    report("command", by_command)
    with contest(Path(folder, "contest")) as url:
        report("contest", partial(by_entry, url), ["all"])


def formats(pairs):
    with Grader() as grader:
        grader.check_device()
        for path, _, file in pairs:
            problem = load_problem(path)
            result = grader.grade(
                file or Submission.from_source(problem.baseline), problem, Options(compile_cache=False)
            )
            times = [case.time_us for case in result.cases if case.time_us] or [0]
            calls = f"{len(result.cases)} cases, {min(times):.0f} to {max(times):.0f} µs"
            print(f"| {problem.format} | {problem.name} | {result.verdict} | {calls} | {result.wall_seconds:.1f} s |")
            print(result.phase_seconds, file=sys.stderr)


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as os.environ["GRADER_HOME"]:
        if sys.argv[1:]:
            formats(each.partition("=") for each in sys.argv[1:])
        else:
            interfaces(os.environ["GRADER_HOME"])
