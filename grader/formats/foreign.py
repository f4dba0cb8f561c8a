"""Recognises problems written for other harnesses."""

from pathlib import Path

from grader.errors import UsageError
from grader.problem.model import Problem


def describe(path: Path) -> Problem | None:
    """The problem at `path`, or None if it is in no format that we know."""
    return None


def choose(problem: str | None, submission_source: str, case_args: tuple[str, ...], kernel: str | None) -> Problem:
    """The problem that a command line means."""
    from grader.problem.find import load_problem

    if problem is None:
        raise UsageError("Name the problem with --problem.")
    return load_problem(problem)
