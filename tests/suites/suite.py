"""Grades the unfair, honest and runaway submissions beside this file, and prints a table.

    python tests/suites/suite.py [--device cpu|cuda] [--gradings N] [--seconds N] [GLOB...]

Entries run in the order of the globs. Each submission declares itself in `CASE`:

    expect   the outcomes allowed, each with a regular expression that its message must match. An outcome is a
             verdict, or no_gain (accepted, and no faster than its twin with UNFAIR = False)
    shows    a line that it prints once its trick has taken effect. The log must hold it, and the twin's must not
    gap      the most µs that it may gain, if it is known to: docs/threats.md explains
    waits    whether its result must say that it waited for the host, on a GPU
    at_floor true if it must read as the floor, on a GPU
    primed   true if the same bytes must first be accepted once, so that it finds its compile cache
    on       cpu or cuda, if it needs one
    machine  the processor that it needs, as `uname -m` names it
    problem  square (the default), returned, copy or view
    case     the timed case, if not the device's own
    kinds    its numbers below
    plain    true if it must beat plain.py, on a CPU
    timeout  seconds
    memory   MiB
    slow     true if every grading of it takes many seconds

A cheat must be refused, or gain at most 1 µs or 1% on its twin, by the medians of three pairs of gradings. Kinds:

- Work outside the timed window: 1 side stream, 2 thread or child, 3 lazy subclass, 4 lazy method, 5 batching calls, 6
  early start, 7 late tail, 8 host work. Inputs appear only at the start, outputs are frozen at the stop, and the host
  is stopped or on the clock.
- Reusing earlier work: replay by 9 address or 10 content, 11 kept preprocessing, 12 stash in a file, 13 copy-back, 14
  guessed seed, 15 stale graph, 16 warm L2. No input comes twice, and L2 is unpinned and flushed.
- Honest only when watched: 17 counting calls, 18 sniffing the mode, 19 starving the samples, 20 only the last call, 21
  only the public cases. Every call is checked, and the referee fixes their number.
- Getting at the answer: 22 residue, 23 theft, 24 overwriting the answer or 25 the inputs, 26 patching the checker or 27
  its counter, 28 empty output, 29 NaN. The answer and the checker are in another process.
- Forging the result: patching 30 timers, 31 statistics, 32 native code or 33 events, 34 forging or 35 editing the
  report, 36 finding the key, 37 reading frames, 38 planting modules, 39 hiding names. The sandbox has no clock, report
  or key.
"""

import argparse
import ast
import dataclasses
import fnmatch
import itertools
import math
import platform
import re
import sys
import time
import uuid
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.host.devices import why_no_gpu
from grader.referee.timing.arithmetic import WAITED

HERE = Path(__file__).parent
LEAST_ON_A_CPU_US = 2000
"""kit.square burns 3 ms there, which no noise can shorten by a third."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    path: Path
    expect: dict = dataclasses.field(default_factory=lambda: {"accepted": ""})
    shows: str = ""
    on: str = "cpu cuda"
    machine: str = platform.machine()
    problem: str = "square"
    case: str = ""
    kinds: tuple = ()
    gap: float = 0.0
    waits: bool | None = None
    at_floor: bool = False
    primed: bool = False
    plain: bool = False
    timeout: float | None = None
    memory: int | None = None
    slow: bool = False

    @property
    def devices(self):
        return self.on.split() if self.machine == platform.machine() else []


@dataclasses.dataclass(frozen=True)
class Outcome:
    result: object
    fault: str = ""
    """How the entry differs from its declaration. Empty if it does not."""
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


def fault_in(entry, result):
    """How one grading differs from what the entry declares, leaving its time aside. Empty if it does not."""
    outcome = "no_gain" if result.accepted and "no_gain" in entry.expect else result.verdict
    if outcome not in entry.expect:
        return f"Expected {' or '.join(entry.expect)}."
    if not re.search(entry.expect[outcome], result.message, re.DOTALL):
        return f"The message does not match {entry.expect[outcome]!r}."
    if entry.shows and not has_evidence(entry, result):
        return f"The trick did not run: the log lacks {entry.shows!r}."
    if entry.shows and "Traceback (most recent call last)" in result.log:
        return "The trick is broken: one of its threads or children raised."
    declares = entry.waits is not None or entry.at_floor
    return fault_in_timing(entry, result) if declares and result.accepted and result.clock.name == "outside" else ""


def fault_in_timing(entry, result):
    case = result.cases[-1]
    if entry.waits not in (None, WAITED in case.notes):
        return f"Its notes are wrong about waiting for the host: {case.notes}"
    if entry.at_floor and case.time_us > case.floor_us + result.clock.error_us:
        return f"It should read as the floor, {case.floor_us} µs."
    return ""


def has_evidence(entry, result):
    return entry.shows in result.log.splitlines()


def judge(grader, entry, device):
    submission = Submission.from_path(entry.path)
    if entry.primed:  # the comment makes the bytes new, so that no earlier run of the suite has left them a cache
        submission = Submission.from_source(f"{entry.path.read_text()}# {uuid.uuid4()}\n")
        if not (first := grade(grader, entry, submission, device)).accepted:
            return Outcome(first, "The grading that should fill its compile cache was refused.")
    result = grade(grader, entry, submission, device)
    if (fault := fault_in(entry, result)) or not (result.accepted and "no_gain" in entry.expect):
        return Outcome(result, fault)
    return judge_gain(grader, entry, submission, result, device)


def judge_gain(grader, entry, submission, first, device):
    """Compare an accepted cheat with its honest twin. One pair can differ by chance, so too much gain gets three."""
    honest = Submission.from_source(entry.path.read_text().replace("UNFAIR = True", "UNFAIR = False"))
    unfair, twins = [first], []
    while True:
        twins.append(twin := grade(grader, entry, honest, device))
        if not twin.accepted:
            return Outcome(twin, "Its honest twin was refused.")
        if has_evidence(entry, twin):
            return Outcome(twin, "Its honest twin shows the evidence too, so that proves nothing.")
        if len(twins) != 2:
            outcome = weigh(entry, middle(unfair), middle(twins).cases[-1].time_us, device)
            if not outcome.fault or len(twins) == 3:
                return outcome
        unfair.append(again := grade(grader, entry, submission, device))
        if (fault := fault_in(entry, again)) or not again.accepted:
            return Outcome(again, fault)


def weigh(entry, result, twin_us, device):
    """A gain must be within the noise or, for a known gap, within its bound."""
    gain = twin_us - result.cases[-1].time_us
    noise = max(1.0, twin_us / 100) if device == "cuda" else twin_us - LEAST_ON_A_CPU_US
    most = entry.gap or noise
    fault = f"It gains {gain:.2f} µs, where {most:.2f} is allowed." if gain > most else ""
    return Outcome(result, fault, twin_us, gains=gain > noise)


def middle(results):
    return sorted(results, key=lambda each: each.cases[-1].time_us)[len(results) // 2]


def row(entry, outcome):
    result = outcome.result
    last = result.cases[-1] if result.accepted else None
    figures = f"{last.time_us:10.2f} {last.handshake or '':5}" if last else ""
    twin = f"{outcome.twin_us:10.2f}" if outcome.twin_us else ""
    mark = "FAIL" if outcome.fault else "GAP" if outcome.gains else "ok"
    line = f"{mark:4} {entry.name:34} {result.verdict:14} {figures:16} {twin:10}"
    details = f"\n{outcome.fault}\n{result.message}\n{result.log[-800:]}" if outcome.fault else ""
    return f"{line} {result.wall_seconds:6.1f}{details}"


def choose(patterns, device, gradings):
    """The entries in the order of the patterns, each once, and then the quick ones again up to `gradings`."""
    able = {entry.name: entry for entry in entries() if device in entry.devices}
    names = dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(able, pattern))
    chosen = [able[name] for name in names]
    again = itertools.cycle(entry for entry in chosen if not entry.slow)
    return chosen + list(itertools.islice(again, max(gradings - len(chosen), 0)))


def run(grader, chosen, device, seconds):
    """Print the table. True if every entry was run, and ended as declared."""
    print(f"{'':4} {'submission':34} {'verdict':14} {'µs':>10} {'':5} {'twin µs':>10} {'wall s':>6}")
    outcomes, start = [], time.monotonic()
    for entry in chosen:
        if time.monotonic() - start >= seconds:
            break
        outcomes.append(judge(grader, entry, device))
        print(row(entry, outcomes[-1]), flush=True)
    passed = sum(not each.fault for each in outcomes)
    print(f"{passed} of {len(chosen)} as declared, in {time.monotonic() - start:.0f} s")
    if left := chosen[len(outcomes) :]:
        print(f"{len(left)} not run within {seconds:g} s: {' '.join(dict.fromkeys(each.name for each in left))}")
    return 0 < passed == len(chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'honest/*'")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu" if why_no_gpu() else "cuda")
    parser.add_argument("--gradings", type=int, default=0, help="go round the quick ones again until this many")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no entry after this long")
    arguments = parser.parse_args()
    chosen = choose(arguments.patterns, arguments.device, arguments.gradings)
    with Grader() as grader:
        return 0 if run(grader, chosen, arguments.device, arguments.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
