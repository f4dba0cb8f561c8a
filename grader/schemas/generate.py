"""Derives the schema files from the dataclasses. After changing one, run `python -m grader.schemas.generate`."""

import ast
import dataclasses
import enum
import inspect
import itertools
import json
import types
import typing
from pathlib import Path
from typing import Any, Literal

from grader.records.envelope import MAX_SIGNATURES, PAYLOAD_TYPE
from grader.records.record import PREDICATE_TYPE, STATEMENT_TYPE
from grader.result import CaseResult, Result

_Schema = dict[str, Any]
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null"}
_SHA256 = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
_BASE64 = {"type": "string", "contentEncoding": "base64", "pattern": "^[A-Za-z0-9+/]+={0,2}$"}
_PROMISED = {Result: ("score_us", "record", "cases"), CaseResult: ("time_us",)}
"""Required although they have defaults. Other fields with defaults may be absent from older records."""


def schemas() -> dict[str, str]:
    """The text of each file, by its name."""
    defs: dict[str, _Schema] = {}
    result = _describe(Result, defs)
    failure = _object(
        verdict={"enum": [None, "problem_error", "grader_error"]},
        message={"type": "string"},
        score_us={"type": "null"},
        record={"type": "null"},
        cases={"type": "array", "maxItems": 0},
    ) | {"description": "The command ended without a result. A null verdict means bad usage or an interruption."}
    statement = _object(
        _type={"const": STATEMENT_TYPE},
        subject=_array(_object(name={"type": "string"}, digest=_object(sha256=_SHA256)), most=1),
        predicateType={"const": PREDICATE_TYPE},
        predicate=result,
    )
    envelope = _object(
        payloadType={"const": PAYLOAD_TYPE},
        payload=_BASE64 | {"contentMediaType": "application/json", "contentSchema": {"$ref": "#/$defs/Statement"}},
        signatures=_array(_object(keyid=_SHA256, sig=_BASE64), most=MAX_SIGNATURES),
    )
    return {
        "result.schema.json": _document(
            "result",
            "What --json prints for a grading. Times are in microseconds.",
            {"anyOf": [result, {"$ref": "#/$defs/Failure"}], "$defs": defs | {"Failure": failure}},
        ),
        "record.schema.json": _document(
            "record",
            "A signed record: a DSSE envelope whose decoded payload is a Statement.",
            envelope | {"$defs": {"Statement": statement} | defs},
        ),
    }


def _document(name: str, title: str, body: _Schema) -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": f"urn:kernel-grader:schema:{name}:v1"}
    return json.dumps(head | {"title": title} | body, indent=2) + "\n"


def _object(**properties: _Schema) -> _Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def _array(items: _Schema, *, most: int) -> _Schema:
    return {"type": "array", "minItems": 1, "maxItems": most, "items": items}


def _describe(hint: Any, defs: dict[str, _Schema]) -> _Schema:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return {}
    if origin in (types.UnionType, typing.Union):
        if all(arg in _SCALARS for arg in args):
            return {"type": [_SCALARS[arg] for arg in args]}
        return {"anyOf": [_describe(arg, defs) for arg in args]}
    if origin is tuple:
        return {"type": "array", "items": _describe(args[0], defs)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _describe(args[1], defs)}
    if origin is Literal:
        return {"enum": list(args)}
    if hint in _SCALARS:
        return {"type": _SCALARS[hint]}
    if issubclass(hint, enum.Enum):
        return {"enum": [member.value for member in hint]}
    defs[hint.__name__] = _describe_dataclass(hint, defs)
    return {"$ref": f"#/$defs/{hint.__name__}"}


def _describe_dataclass(cls: Any, defs: dict[str, _Schema]) -> _Schema:
    hints, notes = typing.get_type_hints(cls), _field_docstrings(cls)
    properties, required = {}, []
    for field in dataclasses.fields(cls):
        schema = _SHA256 if field.name == "sha256" else _describe(hints[field.name], defs)
        properties[field.name] = schema | ({"description": notes[field.name]} if field.name in notes else {})
        if field.default is field.default_factory or field.name in _PROMISED.get(cls, ()):
            required.append(field.name)
    return {"type": "object", "required": required, "properties": properties}


def _field_docstrings(cls: type) -> dict[str, str]:
    definition = typing.cast(ast.ClassDef, ast.parse(inspect.getsource(cls)).body[0])
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(after.value).split())
        for field, after in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
