"""`--sweep`, the same problem at sizes of the user's choice, and the lists that `--define` takes in `compare`."""

import fnmatch
import itertools
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import orjson

from grader.core.problem import Problem
from grader.errors import UsageError

MAX_VALUES = 64
MAX_LENGTH = 4096


@dataclass(frozen=True)
class Sweep:
    keys: tuple[str, ...]
    """All take the same value, as for a square matrix."""
    values: tuple[Any, ...]


def parse_sweep(text: str) -> Sweep:
    """KEY[,KEY...]=VALUE,VALUE..., where a value is a number or a JSON list, such as a shape."""
    names, _, listed = text.partition("=")
    keys = tuple(key.strip() for key in names.split(","))
    try:
        values = orjson.loads(f"[{listed}]") if len(text) <= MAX_LENGTH else []
    except orjson.JSONDecodeError:
        values = []
    if not all(keys) or not 0 < len(values) <= MAX_VALUES or not all(map(_is_size, values)):
        raise UsageError(
            f"--sweep takes a parameter and 1 to {MAX_VALUES} sizes above 0, such as rows=256,1024,4096 or "
            f"m,n,k=512,1024 or shape=[64,64],[128,128]. It cannot read {text[:80]!r}."
        )
    return Sweep(keys, tuple({repr(value): value for value in values}.values()))


def swept_problem(problem: Problem, sweep: Sweep, patterns: tuple[str, ...]) -> Problem:
    """The timed cases give way to copies of one of them: the first that `patterns` pick, a scored one if possible.

    The cases that are only checked stay, so that a wrong submission is still found out.
    """
    picked = [
        case
        for case in problem.cases
        if case.timed and (not patterns or any(fnmatch.fnmatchcase(case.name, each) for each in patterns))
    ]
    if not picked:
        why = f"no timed case that matches {' or '.join(patterns)}" if patterns else "no list of timed cases"
        raise UsageError(f"Cannot sweep {problem.name}: it has {why}.")
    base = min(picked, key=lambda case: not case.weight)
    for key in sweep.keys:
        if key not in base.params:
            raise UsageError(
                f"The case {base.name} has no parameter {key!r}. It has: {', '.join(base.params) or 'none'}."
            )
        kinds = (int, float) if type(base.params[key]) is float else (type(base.params[key]),)
        if not all(type(value) in kinds for value in sweep.values):
            raise UsageError(f"Each size in the sweep must be of the same kind as {key} = {base.params[key]!r}.")
    cases = tuple(
        replace(
            base,
            name=f"{','.join(sweep.keys)}={orjson.dumps(value).decode()}",
            params=base.params | dict.fromkeys(sweep.keys, value),
            weight=1.0,
            large=False,
        )
        for value in sweep.values
    )
    return replace(
        problem,
        cases=(*(case for case in problem.cases if not case.timed), *cases),
        unrankable=(*problem.unrankable, "a sweep replaced the problem's cases"),
    )


def variants(defines: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Each combination of the listed values. A comma within brackets or quotes is part of a value."""
    lists = []
    for text in defines:
        name, equals, listed = text.partition("=")
        values, depth = [""], 0
        for piece in re.findall(r""""[^"]*"|'[^']*'|.""", listed, re.DOTALL):
            depth += (piece in "([{") - (piece in ")]}")
            values[-1:] = [values[-1], ""] if piece == "," and not depth else [values[-1] + piece]
        lists.append([f"{name}{equals}{value}" for value in dict.fromkeys(map(str.strip, values))])
    if (total := math.prod(map(len, lists))) > MAX_VALUES:
        raise UsageError(f"The values of --define make {total:,} combinations, and the limit is {MAX_VALUES}.")
    return list(itertools.product(*lists))


def _is_size(value: Any) -> bool:
    numbers = value if isinstance(value, list) else [value]
    return bool(numbers) and all(type(number) in (int, float) and 0 < number < 2**53 for number in numbers)
