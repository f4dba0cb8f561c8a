"""problem.toml, version 1."""

import dataclasses
import hashlib
import json
import keyword
import math
import re
from dataclasses import dataclass
from typing import Any, Literal, get_args

from grader.core.c_entry import CEntry
from grader.core.options import MAX_TIMEOUT
from grader.core.problem import Case, Limits, Ranking
from grader.core.strict_table import Table, parse_toml
from grader.errors import ProblemError
from grader.formats.native.c_entry import read_c_entry

VERSION = 1
MAX_CASES = 1000
MAX_ARGUMENTS = 1000
MAX_DEPTH = 8
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
NEEDS = ("gpu", "cpu", "nvcc", "triton")
PRECISIONS = ("fp32", "tf32", "tf32_truncated", "fp16", "bf16", "fp8")
RESERVED = ("rng", "answer", "expected")
OF_INPUT = ".dtype"
"""Ends an output's `dtype` that is an input's."""

Match = Literal["bitwise", "value", "tolerance", "custom"]
Delivery = Literal["passed", "prepared", "in_place", "returned"]

_COSMETIC = ("title", "baseline", "needs", "admission", "c_entry")
_KEYS = (
    *("version", "name", "entry", "inputs", "unchanged", "outputs", "cases", "limits", "ranking", "cache"),
    *("reads_all_inputs", "flops_type", *_COSMETIC),
)


@dataclass(frozen=True, kw_only=True)
class Output:
    name: str
    delivery: Delivery
    match: Match
    atol: float
    rtol: float
    dtype: str | dict[str, str] | None
    """Of a returned output, where it is not the reference's: a name, `INPUT.dtype`, or one of those for each case."""

    def dtype_in(self, case: str) -> str | None:
        return self.dtype.get(case) if isinstance(self.dtype, dict) else self.dtype

    @property
    def by_keyword(self) -> bool:
        return self.delivery in ("passed", "prepared")


@dataclass(frozen=True, kw_only=True)
class NativeSpec:
    name: str
    title: str
    entry: str
    c_entry: CEntry | None
    inputs: tuple[str, ...]
    unchanged: tuple[str, ...]
    """The inputs that a call must leave as they are."""
    outputs: tuple[Output, ...]
    cases: tuple[Case, ...]
    limits: Limits
    ranking: Ranking
    cache: Literal["cold", "warm"]
    reads_all_inputs: bool
    flops_type: str | None
    baseline: str | None
    needs: dict[str, tuple[str, ...]]
    """What each bundled submission cannot run without."""
    precisions: tuple[str, ...] | None
    """The lower precisions that are meant to pass, if the author says."""
    waived: dict[str, str]
    """Admission tests that do not apply, and why."""
    sha256: str
    """Of the keys that can change a verdict or a time, whatever the file's layout and comments."""

    @property
    def returned(self) -> tuple[str, ...]:
        return tuple(output.name for output in self.outputs if output.delivery == "returned")

    @property
    def parameters(self) -> tuple[str, ...]:
        return (*self.inputs, *(output.name for output in self.outputs if output.by_keyword))


def parse_spec(text: str, file: str) -> NativeSpec:
    """Raises `ProblemError`, naming `file` and the key."""
    data = parse_toml(text, file)
    version = data.get("version")
    if type(version) is int and version != VERSION:
        raise ProblemError(f"{file} has version {version}, and this grader reads version {VERSION}.")
    top = Table(data, file, keys=_KEYS)
    top.get("version", int)
    for key, names in (("inputs", top.strings("inputs")), ("outputs", top.table("outputs").data)):
        if len(names) > MAX_ARGUMENTS:
            top.refuse(key, f"has {len(names):,} names, and the limit is {MAX_ARGUMENTS:,}.")
    inputs = tuple(_identifier(top, "inputs", name) for name in top.strings("inputs"))
    if len(set(inputs)) < len(inputs):
        top.refuse("inputs", "names an input twice.")
    cases = _cases(top)
    outputs = tuple(_output(top.table("outputs"), name, inputs, cases) for name in top.table("outputs").data)
    if not outputs:
        top.refuse("outputs", "is missing: add a table such as [outputs.out].")
    unchanged = top.strings("unchanged", (), inputs)
    if both := [output.name for output in outputs if output.name in unchanged]:
        top.refuse("unchanged", f"cannot hold {both[0]!r}, which is also an output.")
    needs, admission = top.table("needs"), top.table("admission", ("precisions", "waive"))
    fields: dict[str, Any] = {
        "name": _name(top),
        "title": top.get("title", str, ""),
        "entry": _identifier(top, "entry", top.get("entry", str), reserved=()),
        "unchanged": unchanged,
        "cases": cases,
        "limits": _limits(top),
        "ranking": top.choice("ranking", get_args(Ranking), "geomean"),
        "cache": top.choice("cache", ("cold", "warm"), "cold"),
        "reads_all_inputs": top.get("reads_all_inputs", bool, False),
        "flops_type": top.choice("flops_type", ("fp32", "tf32", "fp16", "bf16", "fp8", "fp4"), None),
        "baseline": top.get("baseline", str, None),
        "needs": {path: needs.strings(path, choices=NEEDS) for path in needs.data},
        "precisions": admission.strings("precisions", None, PRECISIONS),
        "waived": {test: admission.table("waive").get(test, str) for test in admission.table("waive").data},
    }
    fields["c_entry"] = read_c_entry(top, fields["entry"], inputs, {each.name: each.delivery for each in outputs})
    binding = [{key: data[key] for key in data if key not in _COSMETIC}, list(data["outputs"])]
    sha256 = hashlib.sha256(json.dumps(binding, sort_keys=True).encode()).hexdigest()
    return NativeSpec(inputs=inputs, outputs=outputs, sha256=sha256, **fields)


def _name(table: Table) -> str:
    name: str = table.get("name", str)
    if not NAME.fullmatch(name):
        table.refuse("name", f"must be 1 to 64 ASCII letters, digits, _, . or -, not {name!r:.80}.")
    return name


def _identifier(table: Table, key: str, name: str, reserved: tuple[str, ...] = RESERVED) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        table.refuse(key, f"needs a Python name, not {name!r:.60}.")
    if name in reserved:
        table.refuse(key, f"cannot use {name!r}, which the functions of problem.py get from the grader.")
    return name


def _output(outputs: Table, name: str, inputs: tuple[str, ...], cases: tuple[Case, ...]) -> Output:
    table = outputs.table(_identifier(outputs, name, name, reserved=()), ("match", "atol", "rtol", "delivery", "dtype"))
    match = table.choice("match", get_args(Match))
    delivery = table.choice("delivery", get_args(Delivery), "in_place" if name in inputs else "passed")
    if (delivery == "in_place") != (name in inputs):
        table.refuse("delivery", 'must be "in_place" exactly when the output has the name of an input.')
    for key in ("atol", "rtol"):
        if key in table.data and match != "tolerance":
            table.refuse(key, 'applies only with match = "tolerance".')
    if "dtype" in table.data and delivery != "returned":
        table.refuse("dtype", 'applies only with delivery = "returned". Other outputs get theirs from generate().')
    atol, rtol = (table.number(key, float, 0.0, zero=True) for key in ("atol", "rtol"))
    dtype: str | dict[str, str] | None
    if isinstance(table.data.get("dtype"), dict):
        by_case = table.table("dtype", [case.name for case in cases])
        dtype = {case: _dtype(by_case, case, inputs) for case in by_case.data}
    else:
        dtype = _dtype(table, "dtype", inputs) if "dtype" in table.data else None
    return Output(name=name, delivery=delivery, match=match, atol=atol, rtol=rtol, dtype=dtype)


def _dtype(table: Table, key: str, inputs: tuple[str, ...]) -> str:
    dtype: str = table.get(key, str)
    if dtype.endswith(OF_INPUT) and dtype.removesuffix(OF_INPUT) not in inputs:
        table.refuse(key, f"is {dtype!r:.60}, but the inputs are {', '.join(inputs) or 'none':.200}.")
    return dtype


def _cases(top: Table) -> tuple[Case, ...]:
    entries = top.get("cases", list)
    if not 0 < len(entries) <= MAX_CASES:
        top.refuse("cases", f"must hold from 1 to {MAX_CASES} cases, not {len(entries)}.")
    cases: dict[str, Case] = {}
    for index, entry in enumerate(entries):
        table = Table(entry, top.file, f"cases[{index}].", ("name", "params", "timed", "weight", "large", "hidden"))
        name, timed, params = _name(table), table.get("timed", bool, True), table.get("params", dict, {})
        if name in cases:
            table.refuse("name", f"repeats {name!r}.")
        if not timed and "weight" in table.data:
            table.refuse("weight", "applies only to a timed case.")
        for key, value in params.items():
            if not _is_plain(value):
                kinds = f"finite numbers, strings, booleans, lists and tables, at most {MAX_DEPTH} deep"
                table.refuse(f"params.{key}", f"may hold only {kinds}.")
            _identifier(table, "params", key)
        weight = table.number("weight", float, float(timed), zero=True)
        large, hidden = (table.get(key, bool, False) for key in ("large", "hidden"))
        cases[name] = Case(name=name, params=params, timed=timed, weight=weight, large=large, hidden=hidden)
    if not any(case.weight for case in cases.values()):
        top.refuse("cases", "has nothing to score: at least one must be timed, with a weight above 0.")
    if all(case.hidden for case in cases.values()):
        top.refuse("cases", "are all hidden: a test needs at least one that is not.")
    return tuple(cases.values())


def _is_plain(value: Any, depth: int = 0) -> bool:
    if type(value) in (list, dict):
        members = value.values() if type(value) is dict else value
        return depth < MAX_DEPTH and all(_is_plain(member, depth + 1) for member in members)
    if type(value) is int:
        return -(2**63) <= value < 2**63
    return math.isfinite(value) if type(value) is float else type(value) in (str, bool)


def _limits(top: Table) -> Limits:
    defaults = dataclasses.asdict(Limits())
    table = top.table("limits", defaults)
    kinds = {key: (float, MAX_TIMEOUT) if key.endswith("_seconds") else (int, 2**30) for key in defaults}
    return Limits(**{key: table.number(key, kind, defaults[key], most=most) for key, (kind, most) in kinds.items()})
