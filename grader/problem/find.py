"""Finds a problem by name or path. Imports neither torch nor any of the problem's code."""

import importlib.metadata
import importlib.util
import os
from pathlib import Path

from grader.errors import UsageError
from grader.formats.native import folder as native
from grader.formats.native.table import nearest
from grader.problem.model import Problem

ENTRY_POINT_GROUP = "grader.problems"
_PACKAGE = Path(__file__).resolve().parent.parent
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "problems"
"""Inside the package in a wheel, and beside it in a checkout. A folder whose name starts with _ is not listed."""


def load_problem(name_or_path: str | os.PathLike[str]) -> Problem:
    """A bare name is an installed problem if there is one, whatever the current folder holds. All else is a path.

    Raises `UsageError` if there is no such problem, and `ProblemError` if its files are faulty.
    """
    text = os.fspath(name_or_path)
    bare = isinstance(name_or_path, str) and os.sep not in text
    if bare and (found := _bundled().get(text) or _advertised().get(text)):
        return _describe(found)
    path = Path(os.path.expanduser(text))
    if text and os.path.exists(path):
        return _describe(path)
    if bare:
        raise UsageError(f"There is no problem named {text!r}. {nearest(text, installed_problems())}")
    raise UsageError(f"There is no problem at {text}: no such file or folder.")


def installed_problems() -> dict[str, Path]:
    """The bundled problems, then those that installed packages advertise under other names."""
    bundled = _bundled()
    return bundled | {name: path for name, path in _advertised().items() if name not in bundled}


def _bundled() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"[!_]*/{native.SPEC_FILE}"))}


def _advertised() -> dict[str, Path]:
    points = sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    return {point.name: path for point in points if (path := _package_folder(point.value.partition(":")[0].strip()))}


def _package_folder(dotted: str) -> Path | None:
    """Only the top package is looked up, since looking up a sub-package would import its parents."""
    top, *rest = dotted.split(".")
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    folders = (Path(root, *rest) for root in (spec and spec.submodule_search_locations) or ())
    return next((folder for folder in folders if folder.is_dir()), None)


def _describe(path: Path) -> Problem:
    if path.name in (native.SPEC_FILE, native.CODE_FILE) and os.path.isfile(path.with_name(native.SPEC_FILE)):
        return native.describe(path.parent)
    if os.path.lexists(path / native.SPEC_FILE):
        return native.describe(path)
    from grader.formats import foreign  # slow to import, and most gradings never need it

    if problem := foreign.describe(path):
        return problem
    raise UsageError(f"{path} is not a problem: it has no {native.SPEC_FILE}, and is in no other format that we read.")
