"""Works out which problem a command line means."""

import os
from pathlib import Path
from typing import Any

import orjson

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats.find import describe, installed_problems, locate
from grader.formats.gpumode import checkout
from grader.formats.gpumode import describe as gpumode


def choose(problem: str | None, submission_source: str, case_args: tuple[str, ...], kernel: str | None) -> Problem:
    """The problem that `--problem`, a `#!POPCORN leaderboard` header, `--case-arg` and `--kernel` mean together."""
    leaderboard = checkout.leaderboard_header(submission_source)
    path = locate(_locate(problem, leaderboard))
    chosen = describe(path, case_args=_parse_case_args(case_args) or None, kernel=kernel)
    if leaderboard and chosen.format == gpumode.FORMAT:
        listed = checkout.listings_of(Path(chosen.path))
        if listed and not checkout.find(leaderboard, listed):
            raise UsageError(f"The submission's header names the leaderboard {leaderboard!r}, not {chosen.name}.")
    return chosen


def _locate(problem: str | None, leaderboard: str | None) -> Path | str:
    """Where the problem lies, or a name for `locate`. A header makes a checkout's name beat an installed one."""
    if problem is None:
        if leaderboard is None:
            raise UsageError("Name the problem with --problem, or in a '#!POPCORN leaderboard NAME' header.")
        return checkout.require(leaderboard, checkout.nearby())
    if not problem or (problem != leaderboard and problem in installed_problems()):
        return problem
    path = Path(os.path.expanduser(problem))
    if not os.path.exists(path):
        return checkout.find(problem, checkout.nearby()) or problem
    if not (listed := checkout.listings(path)):
        return path
    if leaderboard is None:
        raise UsageError(
            f"{problem} holds many problems. Pass the folder of one, "
            "or start the submission with '#!POPCORN leaderboard NAME'."
        )
    return checkout.require(leaderboard, listed)


def _parse_case_args(case_args: tuple[str, ...]) -> dict[str, list[Any]]:
    """The values given for each key. A value is JSON, True, False or None, or else a string."""
    values: dict[str, list[Any]] = {}
    for argument in dict.fromkeys(case_args):
        key, equals, text = argument.partition("=")
        if not (equals and key.isidentifier() and text.isprintable() and len(argument) <= 200):
            raise UsageError(f"--case-arg takes KEY=VALUE, of at most 200 characters, not {argument[:200]!r}.")
        try:
            value = orjson.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except orjson.JSONDecodeError:
            value = text
        values.setdefault(key, []).append(value)
    return values
