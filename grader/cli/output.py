"""What the commands share about their output: the one JSON object, and the files that they write."""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from grader.core.result import Result
from grader.core.text import one_line, valid
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.report.changes import Change

UNFINISHED = 4
"""The exit code for a job or an entry that has no result."""
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else.")
_MARKS = {
    "record": rb'"payloadType":\s*"application/vnd\.in-toto\+json"',
    "trace": rb'\A\{"traceEvents":\[\{"ph":"M","name":"process_name"',
    "trace lines": rb'\A\{"definition":',
    "plot": rb"https://matplotlib\.org",
    "table": rb"\Acase,submission,verdict,time_us,",
    "page": rb"(?s)\A<!doctype html>.{,400}<title>Leaderboard</title>",
    "report": rb"\ANVR\0",
    "inputs": rb"(?s)\APK.*expected_outputs",
}
"""By which each kind of output is known again. Records and trace lines must also be of the same job."""


def print_json(value: Mapping[str, Any]) -> None:
    """In ASCII, so that it is safe in any terminal and any locale."""
    click.echo(json.dumps(value, allow_nan=False))


def result_json(result: Result) -> dict[str, Any]:
    return replace(result, record=result.record and valid(result.record)).to_json()


def print_failure(message: str, verdict: str | None, **more: Any) -> None:
    """The object of a command that ended without a result. It has the keys that every result has."""
    print_json({"verdict": verdict, "message": valid(message), "score_us": None, "record": None, "cases": [], **more})


def print_result(
    result: Result, as_json: bool, *, show_log: bool = False, changes: "list[Change] | None" = None, **more: Any
) -> None:
    """`more` are further keys for the JSON object."""
    if as_json:
        more |= {} if changes is None else {"changes": list(map(asdict, changes))}
        print_json(result_json(result) | more)
    else:
        from grader.report.terminal import show_result

        show_result(result, show_log=show_log, changes=changes or ())


def print_unsaved(result: Result, why: str, *, as_json: bool) -> None:
    """A grading is worth seeing even though its record could not be written."""
    print_result(replace(result, notes=(*result.notes, valid(why))) if as_json else result, as_json)
    click.echo(f"grade: {one_line(why)}", err=True)


def dated_path(folder_name: str, name: str) -> str:
    """For an output that no flag has named: in one of the user's own folders."""
    from grader.core.files import explained
    from grader.host.paths import data_folder

    with explained("make the folder", folder := data_folder() / folder_name):
        folder.mkdir(parents=True, exist_ok=True)
    return str(folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}")


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace a file of another kind."""
    from grader.core.files import check_replaceable

    taken = {os.path.realpath(path) for path in inputs if path}
    for what, path in outputs.items():
        if path is not None:
            if os.path.realpath(path) in taken:
                raise UsageError(f"Cannot write the {what} to {one_line(path)}: the command also uses that file.")
            check_replaceable(path, what, re.compile(_MARKS[what]).search, f"the {what} of an earlier run")
            taken.add(os.path.realpath(path))
