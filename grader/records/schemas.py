"""The JSON Schemas of a result and of a record, derived from the dataclasses."""

import ast
import inspect
import itertools
from typing import Any

import msgspec

from grader.core import options, problem, result
from grader.records.envelope import MAX_SIGNATURES, PAYLOAD_TYPE
from grader.records.record import PREDICATE_TYPE, STATEMENT_TYPE

_Schema = dict[str, Any]
_SHA256 = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
_BASE64 = {"type": "string", "contentEncoding": "base64", "pattern": "^[A-Za-z0-9+/_-]+={0,2}$"}
_RESULT = {"$ref": "#/$defs/Result"}
_ALWAYS_THERE = {"Result": ["score_us", "record", "cases"], "CaseResult": ["time_us"]}
"""Required although they have defaults. Other fields with defaults may be absent from older records."""


def result_schema() -> _Schema:
    failure = _object(
        verdict={"enum": [None, "problem_error", "grader_error"]},
        message={"type": "string"},
        score_us={"type": "null"},
        record={"type": "null"},
        cases={"type": "array", "maxItems": 0},
    ) | {"description": "The command ended without a result. A null verdict means bad usage or an interruption."}
    body = {"anyOf": [_RESULT, {"$ref": "#/$defs/Failure"}], "$defs": _definitions() | {"Failure": failure}}
    return _document("result", "What --json prints for a grading. Times are in microseconds.", body)


def record_schema() -> _Schema:
    statement = _object(
        _type={"const": STATEMENT_TYPE},
        subject=_array(_object(name={"type": "string"}, digest=_object(sha256=_SHA256)), most=1),
        predicateType={"const": PREDICATE_TYPE},
        predicate=_RESULT,
    )
    envelope = _object(
        payloadType={"const": PAYLOAD_TYPE},
        payload=_BASE64 | {"contentMediaType": "application/json", "contentSchema": {"$ref": "#/$defs/Statement"}},
        signatures=_array(_object(keyid=_SHA256, sig=_BASE64), most=MAX_SIGNATURES),
    )
    body = envelope | {"$defs": {"Statement": statement} | _definitions()}
    return _document("record", "A signed record: a DSSE envelope whose decoded payload is a Statement.", body)


def _document(name: str, title: str, body: _Schema) -> _Schema:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": f"urn:kernel-grader:schema:{name}:v1"}
    return head | {"title": title} | body


def _object(**properties: _Schema) -> _Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def _array(items: _Schema, *, most: int) -> _Schema:
    return {"type": "array", "minItems": 1, "maxItems": most, "items": items}


def _definitions() -> dict[str, _Schema]:
    definitions: dict[str, _Schema] = msgspec.json.schema(result.Result)["$defs"]
    for name, keys in _ALWAYS_THERE.items():
        definitions[name]["required"] += keys
    for name in ("SubmissionInfo", "ProblemInfo"):
        definitions[name]["properties"]["sha256"] = dict(_SHA256)
    for (name, field), text in _field_docstrings().items():
        if name in definitions:
            definitions[name]["properties"][field]["description"] = text
    return definitions


def _field_docstrings() -> dict[tuple[str, str], str]:
    """By class and field. Python discards the string under a field, so it is read from the source."""
    return {
        (node.name, ast.unparse(field.target)): " ".join(ast.literal_eval(after.value).split())
        for module in (options, problem, result)
        for node in ast.parse(inspect.getsource(module)).body
        if isinstance(node, ast.ClassDef)
        for field, after in itertools.pairwise(node.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
