"""Cases as kernelbot passes them: `key: value; key: value`, one a line."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from grader.core.problem import Case, Ranking

MAX_CASES = 100
MAX_LINE = 300
_INTEGER = r"[+-]?[0-9]{1,18}"


def parse_line(line: str) -> dict[str, Any]:
    """The arguments of `generate_input`. As in GPU MODE's evaluators, a word stays a string, even "False"."""
    if len(line) > MAX_LINE:
        raise ValueError(f"a case is longer than {MAX_LINE} characters")
    params = {}
    for part in line.split(";"):
        match = re.fullmatch(r"\s*([A-Za-z_]\w*)\s*:\s*(\S.*?)\s*", part, re.ASCII)
        if not match:
            raise ValueError(f"{part.strip()!r} is not of the form 'key: value'")
        params[match[1]] = _parse_value(match[2])
    return params


def _parse_value(text: str) -> Any:
    if re.fullmatch(_INTEGER, text):
        return int(text)
    if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+(e[+-]?[0-9]{1,2})?|e[+-]?[0-9]{1,2})", text):
        return float(text)
    if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        return text
    if text[0] + text[-1] in ("[]", "()"):
        items = text[1:-1].replace(",", " ").split()
        if all(re.fullmatch(_INTEGER, item) for item in items):
            return [int(item) for item in items]
    raise ValueError(f"{text!r} is not a number, a word or a list of integers")


def format_line(params: dict[Any, Any]) -> str:
    for key, value in params.items():
        items = value if isinstance(value, list) else [value]
        if len(items) > MAX_LINE or not all(isinstance(item, int | float | str) for item in items):
            raise ValueError(f"the value of {key} is not a number, a word or a list of integers")
    return "; ".join(f"{key}: {value}" for key, value in params.items())


def case_lines(text: str) -> list[str]:
    """The cases in a file of them. Raises ValueError, with its number, for a line that does not parse."""
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    for number, line in itertools.islice(lines.items(), MAX_CASES):
        try:
            parse_line(line)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return list(lines.values())


def make_cases(tests: Sequence[str], benchmarks: Sequence[str], ranking: Ranking) -> tuple[Case, ...]:
    """Raises ValueError for a line that does not parse."""
    if not 0 < max(len(tests), len(benchmarks)) <= MAX_CASES:
        raise ValueError(f"there must be from 1 to {MAX_CASES} tests or benchmarks")
    cases = []
    for index, params in enumerate(map(parse_line, tests)):
        cases.append(Case(name=_name("test", index, params), params=params, timed=False))
    for index, params in enumerate(map(parse_line, benchmarks)):
        scored = ranking != "last" or index == len(benchmarks) - 1
        cases.append(Case(name=_name("bench", index, params), params=params, weight=float(scored), large=True))
    return tuple(cases)


def _name(kind: str, index: int, params: dict[str, Any]) -> str:
    words = (
        value if isinstance(value, str) and value not in ("True", "False") else f"{key}{value}"
        for key, value in params.items()
        if key != "seed" and not isinstance(value, list)
    )
    return "_".join([f"{kind}{index}", *words])[:60]
