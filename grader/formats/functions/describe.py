"""Makes a `Problem` from a generator and a reference. The referee imports them by name."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import orjson

from grader.core.files import MIB, read_file
from grader.core.own_code import name_of, place_of
from grader.core.problem import Case, Problem, digest_files
from grader.core.values import has_type
from grader.errors import UsageError

_MAX_MODULE_BYTES = 8 * MIB
_DRIVER = """
from functools import partial

from grader.arena.gradients import with_gradients


def bind(module, setup):
    return module.run if setup is None else partial(with_gradients, module.run, **setup)
"""


def make_problem(
    generate: Callable[..., Any],
    reference: Callable[..., Any],
    sizes: Iterable[Any],
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> Problem:
    """`generate(size)` draws one call's arguments, and `reference(*arguments)` returns what a submission must.

    Each size is a case, and one that is a dict is passed as keywords. If any argument requires a gradient, the
    backward pass is checked and timed too. The tolerances are 1e-4, or 1e-2 if an argument is a narrower float.
    """
    for name, bound in (("atol", atol), ("rtol", rtol)):
        if bound is not None and not (has_type(bound, float) and 0 <= bound < math.inf):
            raise UsageError(f"{name} must be a finite number from 0 up, not {bound!r:.40}.")
    names = {"generate": name_of(generate), "reference": name_of(reference)}
    files = {name: getattr(sys.modules[name.partition(":")[0]], "__file__", None) for name in names.values()}
    sources = {name: read_file(path, "module", _MAX_MODULE_BYTES) for name, path in files.items() if path}
    settings, cases = {**names, "atol": atol, "rtol": rtol}, _cases(sizes)
    folders = [*map(os.path.abspath, sys.path), *(str(place_of(name).parent) for name in sources)]
    return Problem(
        name=names["reference"].partition(":")[2],
        format="functions",
        path=str(Path(files[names["generate"]] or os.devnull).absolute()),
        sha256=digest_files([*sources.items(), ("/choices", orjson.dumps([settings, cases]))]),
        task="grader.formats.functions.referee.task:FunctionsTask",
        settings={**settings, "folders": folders},
        entry="run",
        signature="def run(*arguments)",
        cases=cases,
        driver=_DRIVER,
        unrankable=("a problem made of functions, whose digest does not cover what they import",),
    )


def _cases(sizes: Iterable[Any]) -> tuple[Case, ...]:
    try:
        given = orjson.loads(orjson.dumps(list(sizes)))
    except TypeError as error:
        raise UsageError(f"sizes must list numbers, strings, tuples or dicts of those. {error}.") from None
    if not given:
        raise UsageError("sizes is empty: a problem needs at least one case.")
    cases: dict[str, Case] = {}
    for size in given:
        name, params = _name(size), {"size": size}
        if cases.setdefault(name, Case(name=name, params=params)).params != params:
            raise UsageError(f"Two different sizes would both be named {name}.")
    return tuple(cases.values())


def _name(size: Any) -> str:
    if isinstance(size, dict):
        return "_".join(f"{key}{_name(value)}" for key, value in size.items()) or "default"
    return ("x".join(map(_name, size)) if isinstance(size, list) else re.sub(r"[^\w.-]", "_", str(size))) or "empty"
