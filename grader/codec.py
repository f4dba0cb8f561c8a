"""Turns frozen dataclasses into JSON values and back, checking every type on the way in."""

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import orjson

T = TypeVar("T")
_Reader = Callable[[Any], Any]


class CodecError(ValueError):
    """A JSON value does not have the shape of the dataclass that it should fill."""


def dump(value: Any) -> Any:
    """The plain JSON value of a dataclass. Infinities and NaN become null."""
    return orjson.loads(orjson.dumps(value))


def load(cls: type[T], data: Any) -> T:
    """Fill `cls` from a JSON value. Unknown keys are ignored, so that a newer writer may add some."""
    return typing.cast(T, _reader(typing.cast(Any, cls))(data))


def _expect(data: Any, *kinds: type) -> Any:
    if type(data) not in kinds:
        raise CodecError(f"expected {kinds[0].__name__}, not {type(data).__name__}")
    return data


def _choose(data: Any, choices: dict[Any, Any]) -> Any:
    if type(data) not in (str, int) or data not in choices:
        raise CodecError(f"expected one of {', '.join(map(str, choices))}")
    return choices[data]


@functools.cache
def _reader(hint: Any) -> _Reader:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return lambda data: data
    if hint is float:
        return lambda data: data if type(data) is float else float(_expect(data, float, int))
    if hint in (str, int, bool):
        return lambda data: _expect(data, hint)
    if origin in (types.UnionType, typing.Union):
        (inner,) = (_reader(arg) for arg in args if arg is not types.NoneType)
        return lambda data: None if data is None else inner(data)
    if origin is tuple:
        item = _reader(args[0])
        return lambda data: tuple(map(item, _expect(data, list)))
    if origin is dict:
        value = _reader(args[1])
        return lambda data: {key: value(each) for key, each in _expect(data, dict).items()}
    if origin is Literal:
        return functools.partial(_choose, choices={arg: arg for arg in args})
    if issubclass(hint, enum.Enum):
        return functools.partial(_choose, choices={member.value: member for member in hint})
    return _dataclass_reader(hint)


def _dataclass_reader(cls: Any) -> _Reader:
    hints = typing.get_type_hints(cls)
    fields = [
        (field.name, _reader(hints[field.name]), field.default is field.default_factory)  # both MISSING: required
        for field in dataclasses.fields(cls)
    ]

    def read(data: Any) -> Any:
        _expect(data, dict)
        values = {}
        for name, reader, required in fields:
            if name in data:
                try:
                    values[name] = reader(data[name])
                except CodecError as error:
                    raise CodecError(f"{name}: {error}") from None
            elif required:
                raise CodecError(f"{name} is missing")
        return cls(**values)

    return read
