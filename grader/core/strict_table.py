"""Reads a TOML table strictly: every key is known, and every value has its type."""

import math
from collections.abc import Collection
from typing import Any, NoReturn

from grader.core.text import nearest
from grader.core.values import has_type
from grader.errors import ProblemError

REQUIRED: Any = object()
_KINDS = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


class Table:
    def __init__(self, data: Any, file: str, prefix: str = "", keys: Collection[str] | None = None) -> None:
        """`keys` is None where the author chooses them."""
        self.data, self.file, self.prefix = data, file, prefix
        if type(data) is not dict:
            raise ProblemError(f"{file}: {prefix.rstrip('.')} must be a table.")
        for key in data:
            if keys is not None and key not in keys:
                raise ProblemError(f"{file}: unknown key {prefix + key!r}. {nearest(key, keys)}")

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
