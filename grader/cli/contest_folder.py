"""What the commands on a contest's folder share. The contest is imported late, so that --help needs no extra."""

import contextlib
import functools
import getpass
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from grader.cli.output import print_json
from grader.core.text import one_line, plain
from grader.core.values import json_value
from grader.errors import UsageError, how_to_install

if TYPE_CHECKING:
    from grader.contest.store.database import Contest

_NEEDS = "alembic dbos fastapi limits math_core mdit_py_plugins python_multipart tomlkit uvicorn"

folder_argument = click.argument("folder", metavar="DIR")


def require_extra(needer: str = "A contest", *more: str) -> None:
    if not all(map(find_spec, [*_NEEDS.split(), *more])):
        raise UsageError(f"{needer} needs the grader's serve extra. {how_to_install('serve')}")


def open_contest(folder: str) -> "Contest":
    require_extra()
    from grader.contest.store.database import Contest

    return Contest(folder)


def pass_contest(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Gives a command the argument DIR, and calls it with that contest, opened."""

    @folder_argument
    @functools.wraps(command)
    def opening(folder: str, **given: Any) -> int | None:
        with open_contest(folder) as opened:
            return command(opened, **given)

    return opening


def say(text: str) -> None:
    click.echo(plain(text))


def who() -> str:
    with contextlib.suppress(KeyError, OSError):
        return f"{one_line(getpass.getuser())} (command)"
    return "a command"


def print_rows(rows: list[dict[str, Any]], key: str, as_json: bool) -> None:
    from grader.report.terminal import make_console, print_table

    if as_json:
        print_json({key: json_value(rows)})
    elif rows:
        cells = [["" if value is None or value is False else str(value) for value in row.values()] for row in rows]
        print_table(make_console(), list(rows[0]), cells, left=range(len(rows[0])))
