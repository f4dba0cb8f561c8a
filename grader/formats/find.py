"""Finds a problem by name or path. Imports neither torch nor any of the problem's code."""

import importlib.metadata
import importlib.util
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson

from grader.core.problem import Problem
from grader.core.text import nearest
from grader.errors import ProblemError, UsageError
from grader.formats import table
from grader.formats.catalog import Catalog
from grader.formats.gpumode import checkout
from grader.formats.native.describe import SPEC_FILE
from grader.formats.parcel import Parcel

ENTRY_POINT_GROUP = "grader.problems"
_PACKAGE = Path(__file__).resolve().parent.parent
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "problems"
"""Inside the package in a wheel, and beside it in a checkout. A folder whose name starts with _ is not listed."""


def load_problem(
    name_or_path: str | os.PathLike[str] | Mapping[str, str] | Parcel,
    *,
    case_args: Mapping[str, Any] | Iterable[str] = (),
    kernel: str | None = None,
    under: str | os.PathLike[str] | None = None,
) -> Problem:
    """A bare name is an installed problem if there is one, whatever the current folder holds. All else is a path,
    or failing that a leaderboard of the GPU MODE checkout at hand. With `under`, it is a name in that folder alone.
    `{"source": TEXT}` is a problem of one Python file. It counts as a stranger's, and needs a confined referee.

    `case_args` and `kernel` are `--case-arg` and `--kernel`. Give the first as a mapping with one value for each key,
    or as "KEY=VALUE" strings, in which a key may repeat.

    Raises `UsageError` if there is no such problem, and `ProblemError` if its files are faulty.
    """
    options = {"case_args": parse_case_args(case_args) or None, "kernel": kernel}
    given = Parcel.from_source(name_or_path) if isinstance(name_or_path, Mapping) else name_or_path
    if isinstance(given, Parcel):
        return given.describe(**options)
    path = locate(given) if under is None else Catalog(under).find(os.fspath(given))
    if problem := table.describe(path, **options):
        return problem
    raise UsageError(f"{path} is not a problem: it has no {SPEC_FILE}, and is in no other format that we read.")


def locate(name_or_path: str | os.PathLike[str]) -> Path:
    text = os.fspath(name_or_path)
    is_name = isinstance(name_or_path, str)
    bare = is_name and os.sep not in text
    if bare and (found := _bundled().get(text) or _advertised().get(text)):
        return found
    path = Path(os.path.expanduser(text))
    if text and os.path.exists(path):
        return path
    if bare and (reason := missing_problems().get(text)):
        raise ProblemError(reason)
    if is_name and text and (found := checkout.find(text, checkout.nearby())):
        return found
    if bare:
        raise UsageError(f"There is no problem named {text!r}. {nearest(text, installed_problems())}")
    if path.name.isdecimal() and os.path.isdir(path.parent):
        return Catalog(path.parent, depth=1).find(path.name)
    raise UsageError(f"There is no problem at {text}: no such file or folder.")


def installed_problems() -> dict[str, Path]:
    """The bundled problems, those that installed packages advertise, and the leaderboards of the GPU MODE checkout
    that the environment names. The first to take a name keeps it. None depends on the current folder."""
    named = os.environ.get(checkout.VARIABLE)
    leaderboards = [(each.name, each.folder) for each in checkout.listings(Path(named))] if named else []
    found = _bundled()
    for name, path in [*_advertised().items(), *leaderboards]:
        found.setdefault(name, path)
    return found


def installed_paths() -> list[Path]:
    """The file or folder of every installed problem, also of one whose name another has taken."""
    advertised = (_module_path(module) for _, module in _entry_points())
    return list(dict.fromkeys([*installed_problems().values(), *filter(None, advertised)]))


def missing_problems() -> dict[str, str]:
    """The names that installed packages advertise for files that are not there, each with a message."""
    return {
        name: f"A package advertises the problem {name} as {module}, but no such package or module is installed."
        for name, module in _entry_points()
        if _module_path(module) is None
    }


def _bundled() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(BUNDLED.glob(f"[!_]*/{SPEC_FILE}"))}


def _advertised() -> dict[str, Path]:
    return {name: path for name, module in _entry_points() if (path := _module_path(module))}


def _entry_points() -> list[tuple[str, str]]:
    """Each name, and the package or module that it stands for."""
    points = sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    return [(point.name, point.value.partition(":")[0].strip()) for point in points]


def _module_path(dotted: str) -> Path | None:
    """A package's folder or a module's file. Only the top is looked up, since looking deeper would import parents."""
    top, *rest = dotted.split(".")
    try:
        spec = importlib.util.find_spec(top) if top.isidentifier() else None
    except ValueError:  # a module that is loaded and has no spec, such as __main__
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        return Path(spec.origin) if spec.origin and spec.has_location and not rest else None
    for root in spec.submodule_search_locations:
        if (folder := Path(root, *rest)).is_dir():
            return folder
        if (file := folder.with_name(f"{folder.name}.py")).is_file():
            return file
    return None


def case_arg_texts(case_args: Mapping[str, Any] | Iterable[str]) -> tuple[str, ...]:
    """As KEY=VALUE, each once."""
    if isinstance(case_args, Mapping):
        try:
            case_args = [f"{key}={orjson.dumps(value).decode()}" for key, value in case_args.items()]
        except TypeError as error:
            raise UsageError(f"A case argument must be a value that JSON can hold. {error}.") from None
    return tuple(dict.fromkeys([case_args] if isinstance(case_args, str) else case_args))


def parse_case_args(case_args: Mapping[str, Any] | Iterable[str]) -> dict[str, list[Any]]:
    """The values given for each key. In a string, a value is JSON, True, False or None, or else plain text."""
    values: dict[str, list[Any]] = {}
    for argument in case_arg_texts(case_args):
        key, equals, text = argument.partition("=")
        if not (equals and key.isidentifier() and text.isprintable() and len(argument) <= 200):
            raise UsageError(f"--case-arg takes KEY=VALUE, of at most 200 characters, not {argument[:200]!r}.")
        try:
            value = orjson.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except orjson.JSONDecodeError:
            value = text
        values.setdefault(key, []).append(value)
    return values
