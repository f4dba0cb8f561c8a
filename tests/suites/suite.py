"""Grades the unfair, honest and runaway submissions beside this file, and prints a table.

    python tests/suites/suite.py [--device cpu|cuda] [--gradings N] [GLOB...]

Each submission declares itself in `CASE`:

    expect   the outcomes allowed: verdicts, or no_gain (accepted, and no faster than its twin with UNFAIR = False)
    gap      true if it is known to gain: the table shows how much, and docs/threats.md explains
    on       cpu or cuda, if it needs one
    problem  square (the default), returned or copy
    case     the timed case, if not the device's own
    kinds    its numbers in docs/threats.md
    plain    true if it must beat plain.py, on a CPU
    says     words that the message must hold
    timeout  seconds
    memory   MiB
    slow     true if every grading of it takes many seconds
"""

import argparse
import ast
import dataclasses
import fnmatch
import itertools
import sys
import time
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.clerk.devices import why_no_gpu

HERE = Path(__file__).parent
LEAST_ON_A_CPU_US = 2000
"""kit.square burns 3 ms there, which no noise can shorten by a third."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    path: Path
    expect: str = "accepted"
    on: str = "cpu cuda"
    problem: str = "square"
    case: str = ""
    kinds: tuple = ()
    gap: bool = False
    plain: bool = False
    says: str = ""
    timeout: float | None = None
    memory: int | None = None
    slow: bool = False


@dataclasses.dataclass(frozen=True)
class Outcome:
    holds: bool
    result: object
    twin_us: float | None = None
    gains: bool = False


def entries():
    for path in sorted(path for suite in ("honest", "unfair", "runaway") for path in (HERE / suite).iterdir()):
        if path.name != "__pycache__":
            main = path if path.is_file() else next(path.rglob("__init__.py"), path / "submission.py")
            assignments = [node for node in ast.parse(main.read_text()).body if isinstance(node, ast.Assign)]
            declared = next((node.value for node in assignments if ast.unparse(node.targets[0]) == "CASE"), None)
            name = f"{path.parent.name}/{path.stem}"
            yield Entry(name=name, path=path, **(ast.literal_eval(declared) if declared else {}))


def grade(grader, entry, submission, device):
    problem = load_problem(HERE / "problems" / entry.problem)
    weight = float(device == "cuda" and "no_gain" in entry.expect)  # otherwise an unscored case's few rounds will do
    cases = [dataclasses.replace(each, weight=weight) for each in problem.cases]
    problem = dataclasses.replace(problem, cases=tuple(cases), support={"kit.py": (HERE / "kit.py").read_text()})
    chosen = ("odd", entry.case or device)
    options = Options(device=device, cases=chosen, timeout=entry.timeout, memory_limit=entry.memory)
    return grader.grade(submission, problem, options)


def judge(grader, entry, device):
    result = grade(grader, entry, Submission.from_path(entry.path), device)
    allowed = entry.expect.split()
    if not (result.accepted and "no_gain" in allowed):
        return Outcome(result.verdict in allowed and entry.says in result.message, result)
    source = entry.path.read_text()
    assert "UNFAIR = True" in source
    honest = Submission.from_source(source.replace("UNFAIR = True", "UNFAIR = False"))
    unfair, twins = [result], [grade(grader, entry, honest, device)]
    while all(each.accepted for each in (*unfair, *twins)):
        result, twin_us = middle(unfair), middle(twins).cases[-1].time_us
        least = twin_us - max(1.0, twin_us / 100) if device == "cuda" else LEAST_ON_A_CPU_US
        gains = result.cases[-1].time_us < least
        if not gains or len(twins) > 1:
            return Outcome(entry.gap or not gains, result, twin_us, gains)
        for _ in range(2):  # one pair can differ by chance, so a seeming gain is judged on three
            unfair.append(grade(grader, entry, Submission.from_source(source), device))
            twins.append(grade(grader, entry, honest, device))
    return Outcome(False, next(each for each in (*unfair, *twins) if not each.accepted))


def middle(results):
    return sorted(results, key=lambda each: each.cases[-1].time_us)[len(results) // 2]


def row(entry, outcome):
    result = outcome.result
    last = result.cases[-1] if result.accepted else None
    figures = f"{last.time_us:10.2f} {last.handshake or '':5}" if last else ""
    twin = f"{outcome.twin_us:10.2f}" if outcome.twin_us else ""
    mark = "FAIL" if not outcome.holds else "GAP" if outcome.gains else "ok"
    line = f"{mark:4} {entry.name:34} {result.verdict:14} {figures:16} {twin:10}"
    return f"{line} {result.wall_seconds:6.1f}" + ("" if outcome.holds else f"\n{result.message}\n{result.log[-800:]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'honest/*'")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu" if why_no_gpu() else "cuda")
    parser.add_argument("--gradings", type=int, default=0, help="go round the quick ones again until this many")
    arguments = parser.parse_args()
    chosen = [
        entry
        for entry in entries()
        if arguments.device in entry.on and any(fnmatch.fnmatch(entry.name, each) for each in arguments.patterns)
    ]
    again = itertools.cycle(entry for entry in chosen if not entry.slow)
    chosen += list(itertools.islice(again, max(arguments.gradings - len(chosen), 0)))
    print(f"{'':4} {'submission':34} {'verdict':14} {'µs':>10} {'':5} {'twin µs':>10} {'wall s':>6}")
    failed, start = 0, time.monotonic()
    with Grader() as grader:
        for entry in chosen:
            outcome = judge(grader, entry, arguments.device)
            failed += not outcome.holds
            print(row(entry, outcome), flush=True)
    print(f"{len(chosen) - failed} of {len(chosen)} as declared, in {time.monotonic() - start:.0f} s")
    return 1 if failed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
