"""Reads a TOML table strictly: every key is known, and every value has its type."""

import math
import re
import tomllib
from collections.abc import Collection
from typing import Any, NoReturn

from grader.core.text import nearest
from grader.core.values import has_type
from grader.errors import ProblemError

MAX_KEY_PARTS = 20
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")
"""tomllib takes time and memory by the square of a dotted key's length, so such a key is looked for first."""
REQUIRED: Any = object()
_KINDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def parse_toml(text: str, file: str) -> dict[str, Any]:
    """Raises `ProblemError`, naming `file` and the place."""
    if long_key := _LONG_KEY.search(text):
        line = text.count("\n", 0, long_key.start()) + 1
        raise ProblemError(f"{file}, line {line}, has a dotted key of more than {MAX_KEY_PARTS} parts.")
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ProblemError(f"{file} is not valid TOML: {error!s:.300}.") from None
    except RecursionError:
        raise ProblemError(f"{file} is not valid TOML: it is nested too deeply.") from None
    except ValueError:
        raise ProblemError(f"{file} is not valid TOML: a number has thousands of digits.") from None
    pending = list(data.items())
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else ((key, each) for each in value)
        elif isinstance(value, int) and value.bit_length() > 1024:  # Python would refuse even to print it
            raise ProblemError(f"{file}: the number under {key!r:.60} has hundreds of digits.")
    return data


class Table:
    def __init__(self, data: Any, file: str, prefix: str = "", keys: Collection[str] | None = None) -> None:
        """`keys` is None where the author chooses them."""
        self.data, self.file, self.prefix = data, file, prefix
        if type(data) is not dict:
            raise ProblemError(f"{file}: {prefix.rstrip('.')} must be a table.")
        if keys is not None and (unknown := [key for key in data if key not in keys]):
            raise ProblemError(f"{file}: unknown key {prefix + unknown[0]!r:.200}. {nearest(unknown[0], keys)}")

    def refuse(self, key: str, fault: str) -> NoReturn:
        raise ProblemError(f"{self.file}: {self.prefix}{key} {fault}")

    def get(self, key: str, kind: type, default: Any = REQUIRED) -> Any:
        if key not in self.data:
            return self.refuse(key, "is missing.") if default is REQUIRED else default
        value = self.data[key]
        if not has_type(value, kind):
            self.refuse(key, f"must be {_KINDS[kind]}, not {value!r:.60}.")
        return value

    def number(self, key: str, kind: type, default: Any, *, zero: bool = False, most: float = 2**40) -> Any:
        value = self.get(key, kind, default)
        if key not in self.data:
            return value
        if not 0 <= value <= most or math.isnan(value) or not (value or zero):
            self.refuse(key, f"must be {'at least' if zero else 'above'} 0 and at most {most}, not {value}.")
        return kind(value)

    def choice(self, key: str, choices: Collection[str], default: Any = REQUIRED) -> Any:
        value = self.get(key, str, default)
        if key in self.data and value not in choices:
            self.refuse(key, f"cannot be {value!r:.60}. {nearest(value, choices)}")
        return value

    def strings(self, key: str, default: Any = REQUIRED, choices: Collection[str] | None = None) -> Any:
        values = self.get(key, list, default)
        for value in values or ():
            if type(value) is not str:
                self.refuse(key, f"must hold strings, not {value!r:.60}.")
            if choices is not None and value not in choices:
                self.refuse(key, f"cannot hold {value!r:.60}. {nearest(value, choices)}")
        return None if values is None else tuple(values)

    def table(self, key: str, keys: Collection[str] | None = None) -> "Table":
        return Table(self.data.get(key, {}), self.file, f"{self.prefix}{key}.", keys)
