"""A function in one of the user's own packages, as a submission. Nothing here imports it.

The package is copied like any folder, so the sandbox sees no more of this machine, and the digest covers what ran.
"""

import importlib.util
import os
import re
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from grader.core.files import StrPath, read_file
from grader.core.submission import MAIN, MAX_FILE_BYTES, Submission, read_folder
from grader.errors import UsageError

Submitted = StrPath | Submission | Callable[..., Any]
_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_STAND_IN = '''\
"""Gives the function by whatever name the problem asks for."""

import pkgutil as _pkgutil

_function = _pkgutil.resolve_name({name!r})


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return _function
'''


def submission_of(given: Submitted, *, personal: bool) -> Submission:
    """`personal` says that the personal key will sign it."""
    if isinstance(given, Submission):
        return given
    if not (callable(given) or isinstance(given, str | os.PathLike)):
        raise UsageError(f"A submission is a path, a function or a Submission, not {given!r:.60}.")
    if not (callable(given) or _names_a_function(given)):
        return Submission.from_path(given)
    name = name_of(given) if callable(given) else str(given)
    if not personal:
        raise UsageError(f"{name} is installed code, which only your personal key may grade. Submit a file or folder.")
    top = place_of(name)
    if top.name in (MAIN, Path(MAIN).stem):
        raise UsageError(f"A module cannot be named {top.stem}, as the grader names its own. Submit it by its path.")
    if top.is_dir():
        files = {f"{top.name}/{path}": data for path, data in read_folder(top.resolve()).items()}
    else:
        files = {top.name: read_file(top, "module", MAX_FILE_BYTES)}
    return Submission.from_files(name, files | {MAIN: _STAND_IN.format(name=name).encode()}, folder=True)


def _names_a_function(given: StrPath) -> bool:
    is_name = isinstance(given, str) and re.fullmatch(f"{_DOTTED}:{_DOTTED}", given)
    return bool(is_name) and not os.path.lexists(given)


def place_of(given: str) -> Path:
    """The file or folder that is submitted: for `package.module:function`, the whole package."""
    if not _names_a_function(given):
        return Path(given)
    module = given.partition(":")[0]
    top = module.partition(".")[0]
    if file := getattr(sys.modules.get(module), "__file__", None):  # pytest imports some that no path leads to
        path = Path(file).absolute()
        return [path, *path.parents][module.count(".") + (path.stem == "__init__")]
    here = PathFinder.find_spec(top, [os.getcwd()])
    spec = here if here and here.origin else (top != "__main__" and importlib.util.find_spec(top)) or here
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    if spec and spec.origin and spec.has_location:
        return Path(spec.origin)
    raise UsageError(f"There is no file {given}, and no package {top} is installed, on PYTHONPATH or in this folder.")


def name_of(function: Callable[..., Any]) -> str:
    """The `module:name` by which another process can import it."""
    owner = getattr(function, "__self__", None)
    short = getattr(function, "__name__", "")
    module = getattr(owner if isinstance(owner, type) else function, "__module__", None)
    qualified = f"{owner.__qualname__}.{short}" if isinstance(owner, type) else getattr(function, "__qualname__", "")
    for name in (qualified, short):
        found: Any = sys.modules.get(module or "")
        for part in name.split("."):
            found = getattr(found, part, None)
        if found == function and module != "__main__":
            return f"{module}:{name}"
    raise UsageError(
        f"Another process cannot import {qualified or repr(function):.100}. Give a function from the top level of a "
        "module other than __main__, or its name as 'package.module:function'."
    )
