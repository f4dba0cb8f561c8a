"""Plain values, as they come from and go to JSON, TOML and YAML."""

from typing import Any

import msgspec
import orjson


def json_value(value: Any) -> Any:
    """Dataclasses become dicts and tuples lists. Infinities and NaN, which JSON lacks, become None."""
    return orjson.loads(orjson.dumps(value))


def has_type(value: Any, kind: Any) -> bool:
    """By JSON's rules: a whole number will do for a float, but a boolean is no number."""
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True
