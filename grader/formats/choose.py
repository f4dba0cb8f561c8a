"""Works out which problem a command line means."""

import os
from pathlib import Path

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats import table
from grader.formats.catalog import Catalog
from grader.formats.find import installed_problems, load_problem
from grader.formats.gpumode import checkout
from grader.formats.gpumode import describe as gpumode
from grader.formats.trace.solution import header


def choose(problem: str | None, submission_source: str, case_args: tuple[str, ...], kernel: str | None) -> Problem:
    """The problem that `--problem`, a `#!POPCORN leaderboard` header, `--case-arg` and `--kernel` mean together.

    In a folder of many problems, a solution's JSON chooses one by its `definition`.
    """
    leaderboard = checkout.leaderboard_header(submission_source)
    where, definition = _locate(problem, leaderboard), header(submission_source).definition
    if definition and isinstance(where, Path) and where.is_dir() and not table.format_of(where):
        where = Catalog(where).find(definition)
    chosen = load_problem(where, case_args=case_args, kernel=kernel)
    if leaderboard and chosen.format == gpumode.FORMAT:
        listed = checkout.listings_of(Path(chosen.path))
        if listed and not checkout.find(leaderboard, listed):
            raise UsageError(f"The submission's header names the leaderboard {leaderboard!r}, not {chosen.name}.")
    return chosen


def _locate(problem: str | None, leaderboard: str | None) -> Path | str:
    """Where the problem lies, or a name for `load_problem`. A header makes a checkout's name beat an installed one."""
    if problem is None:
        if leaderboard is None:
            raise UsageError("Name the problem with --problem, or in a '#!POPCORN leaderboard NAME' header.")
        return checkout.require(leaderboard, checkout.nearby())
    if not problem or (problem != leaderboard and problem in installed_problems()):
        return problem
    path = Path(os.path.expanduser(problem))
    if not os.path.exists(path):
        return (checkout.find(problem, checkout.nearby()) if problem == leaderboard else None) or problem
    if not (listed := checkout.listings(path)):
        return path
    if leaderboard is None:
        raise UsageError(
            f"{problem} holds many problems. Pass the folder of one, "
            "or start the submission with '#!POPCORN leaderboard NAME'."
        )
    return checkout.require(leaderboard, listed)
