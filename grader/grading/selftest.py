"""A built-in problem whose calls take a known time, for `grade doctor` and for workers' device checks."""

from pathlib import Path

from grader.core.problem import Case, Limits, Problem, digest_files
from grader.core.submission import Submission

SPINS_US = (0, 10, 100, 5000)
_SOURCE = Path(__file__).parent.parent / "arena" / "spin.py"


def problem() -> Problem:
    return Problem(
        name="self-test",
        format="built-in",
        path=str(_SOURCE),
        sha256=digest_files([(_SOURCE.name, _SOURCE.read_bytes())]),
        task="grader.referee.selftest:SpinTask",
        entry="spin",
        signature="def spin(x, microseconds, out)",
        cases=tuple(Case(name=f"{us}us", params={"microseconds": us}, weight=float(us > 0)) for us in SPINS_US),
        limits=Limits(build_seconds=60, run_seconds=60),
    )


def submission() -> Submission:
    return Submission.from_path(_SOURCE)
