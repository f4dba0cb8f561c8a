"""Finds a problem by name or path. Imports neither torch nor any of the problem's code."""

import importlib.metadata
import importlib.util
import os
from pathlib import Path
from typing import Any

from grader.core.problem import Problem
from grader.core.text import nearest
from grader.errors import UsageError
from grader.formats import table
from grader.formats.native.describe import SPEC_FILE

ENTRY_POINT_GROUP = "grader.problems"
_PACKAGE = Path(__file__).resolve().parent.parent
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "problems"
"""Inside the package in a wheel, and beside it in a checkout. A folder whose name starts with _ is not listed."""


def load_problem(name_or_path: str | os.PathLike[str]) -> Problem:
    """A bare name is an installed problem if there is one, whatever the current folder holds. All else is a path.

    Raises `UsageError` if there is no such problem, and `ProblemError` if its files are faulty.
    """
    return describe(locate(name_or_path))


def describe(path: Path, **options: Any) -> Problem:
    """`options` are those of the table of formats."""
    if problem := table.describe(path, **options):
        return problem
    raise UsageError(f"{path} is not a problem: it has no {SPEC_FILE}, and is in no other format that we read.")


def locate(name_or_path: str | os.PathLike[str]) -> Path:
    text = os.fspath(name_or_path)
    bare = isinstance(name_or_path, str) and os.sep not in text
    if bare and (found := _bundled().get(text) or _advertised().get(text)):
        return found
    path = Path(os.path.expanduser(text))
    if text and os.path.exists(path):
        return path
    if bare:
        raise UsageError(f"There is no problem named {text!r}. {nearest(text, installed_problems())}")
    raise UsageError(f"There is no problem at {text}: no such file or folder.")


def installed_problems() -> dict[str, Path]:
    """The bundled problems, then those that installed packages advertise under other names."""
    bundled = _bundled()
    return bundled | {name: path for name, path in _advertised().items() if name not in bundled}


def _bundled() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"[!_]*/{SPEC_FILE}"))}


def _advertised() -> dict[str, Path]:
    points = sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    return {point.name: path for point in points if (path := _package_folder(point.value.partition(":")[0].strip()))}


def _package_folder(dotted: str) -> Path | None:
    """Only the top package is looked up, since looking up a sub-package would import its parents."""
    top, *rest = dotted.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    folders = (Path(root, *rest) for root in (spec and spec.submodule_search_locations) or ())
    return next((folder for folder in folders if folder.is_dir()), None)
