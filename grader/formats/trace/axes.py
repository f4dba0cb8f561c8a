"""Works out the size of every axis. An expression is walked as a tree, and never run."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from grader.formats.sources import parse_python
from grader.formats.trace.schema import MAX_SIZE, Definition, Tensor

_MAX_EXPONENT = 64
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def resolve(definition: Definition, given: Mapping[str, int]) -> dict[str, int]:
    """`given` may also override a constant. An expression sees the expressions before it. Raises `ValueError`."""
    sizes = {name: axis.value for name, axis in definition.axes.items() if axis.value is not None} | dict(given)
    for name, axis in definition.axes.items():
        if axis.type == "expr":
            sizes[name] = evaluate(axis.expression or "", sizes)
    return sizes


def shape_of(tensor: Tensor, sizes: Mapping[str, int]) -> tuple[int, ...] | None:
    if tensor.shape is None:
        return None
    shape = tuple(int(axis) if axis.isdecimal() else sizes.get(axis, -1) for axis in tensor.shape)
    for axis, size in zip(tensor.shape, shape, strict=True):
        if not 0 <= size <= MAX_SIZE:
            raise ValueError(f"the axis {axis} has no size, or one that is out of range")
    return shape


def evaluate(expression: str, sizes: Mapping[str, int]) -> int:
    try:
        match parse_python(expression.strip()).body:
            case [ast.Expr(value=tree)]:
                value = _value(tree, sizes)
            case _:
                raise ValueError("it is not one expression")
        if value != int(value):
            raise ValueError(f"it gives {value}, which is not a whole number")
    except (SyntaxError, ValueError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"cannot work out {expression!r}: {getattr(error, 'msg', error)}") from None
    return int(value)


def _value(node: ast.expr, sizes: Mapping[str, int]) -> float:
    value: Any
    match node:
        case ast.Constant(value=int() | float()):
            value = node.value
        case ast.Name(id=name):
            if name not in sizes:
                raise ValueError(f"{name} has no size")
            value = sizes[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value(operand, sizes))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            first, second = _value(left, sizes), _value(right, sizes)
            if isinstance(op, ast.Pow) and abs(second) > _MAX_EXPONENT:
                raise ValueError(f"an exponent is over {_MAX_EXPONENT}")
            value = _OPERATORS[type(op)](first, second)
        case _:
            raise ValueError("only numbers, axes and + - * / // % ** are allowed")
    if isinstance(value, complex) or not abs(value) <= MAX_SIZE:
        raise ValueError("a value is out of range")
    return value  # type: ignore[no-any-return]
