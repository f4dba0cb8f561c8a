"""Turns a problem's reference into a submission, for a problem that names no baseline."""

import ast

from grader.formats.native.spec import OF_INPUT, NativeSpec, Output
from grader.formats.sources import parse_python

_SOURCE = '''\
"""The reference of {name}, as a submission."""

import pathlib as _pathlib
import runpy as _runpy
import sys as _sys
import tempfile as _tempfile

import torch as _torch

_folder = _pathlib.Path(_tempfile.mkdtemp())
for _name, _source in {sources!r}.items():
    (_folder / _name).parent.mkdir(parents=True, exist_ok=True)
    (_folder / _name).write_text(_source, encoding="utf-8")
_sys.path.append(str(_folder))
_reference = _runpy.run_path(str(_folder / "problem.py"))["reference"]


def {entry}({parameters}):
    _made = _reference({arguments})
    if not isinstance(_made, dict):
        _made = dict(zip({names!r}, _made if isinstance(_made, (tuple, list)) else [_made]))
{delivery}
'''


def wrap_reference(spec: NativeSpec, sources: dict[str, str]) -> str | None:
    """None if the reference needs what a submission is not given, such as a case's parameters."""
    wanted = _reference_parameters(sources["problem.py"], spec.inputs)
    if wanted is None or any(isinstance(each.dtype, dict) for each in spec.outputs):
        return None
    lines = [f"    {each.name}.copy_(_made[{each.name!r}])" for each in spec.outputs if each.delivery != "returned"]
    returned = [f"_made[{each.name!r}]" + _cast(each) for each in spec.outputs if each.delivery == "returned"]
    if returned:
        lines.append(f"    return {', '.join(returned)}")
    return _SOURCE.format(
        name=spec.name,
        sources=sources,
        entry=spec.entry,
        parameters=", ".join(spec.parameters),
        arguments=", ".join(f"{name}={name}" for name in wanted),
        names=[output.name for output in spec.outputs],
        delivery="\n".join(lines),
    )


def _cast(output: Output) -> str:
    if not (isinstance(dtype := output.dtype, str) and dtype):
        return ""
    return f".to({dtype})" if dtype.endswith(OF_INPUT) else f".to(getattr(_torch, {dtype!r}))"


def _reference_parameters(source: str, inputs: tuple[str, ...]) -> tuple[str, ...] | None:
    try:
        body = parse_python(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the referee reports it, with the line
    for node in reversed(body):
        if isinstance(node, ast.FunctionDef) and node.name == "reference":
            names = tuple(argument.arg for argument in (*node.args.args, *node.args.kwonlyargs))
            return None if node.args.kwarg or not set(names) <= set(inputs) else names
    return None
