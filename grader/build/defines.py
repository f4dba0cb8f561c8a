"""Writes the values of `--define` into a submission's files, whose lines keep their numbers.

A compiler's `-D` would lose to the file's own `#define`, and the record would then state a value that was not used.
"""

import ast
import re
from collections.abc import Iterator, Mapping

from grader.core.files import without_bom
from grader.core.languages import CPP, CUDA, MOJO, PYTHON
from grader.core.submission import Submission, decode_python, python_encoding
from grader.core.text import nearest, one_line
from grader.errors import UsageError
from grader.formats.sources import called_name, parse_python

_C_SUFFIXES = (*CPP.suffixes, *CUDA.suffixes, ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
_UNREADABLE = (SyntaxError, ValueError, LookupError, RecursionError, MemoryError)


def defined_files(submission: Submission, values: Mapping[str, str]) -> dict[str, bytes]:
    """Raises `UsageError` for a value that would have no effect. Mojo's compiler takes the values itself."""
    files, language, title = dict(submission.files), submission.language, one_line(submission.name)
    if submission.flaw:
        return files
    for name, value in values.items():
        if language is PYTHON:
            _set_constant(files, name, value, title)
        elif language not in (CPP, CUDA, MOJO):
            raise UsageError(f"--define needs Python, CUDA, C++ or Mojo, and {title} is {language.title}.")
        elif not any(re.search(rf"\b{name}\b".encode(), without_bom(data)) for data in files.values()):
            raise UsageError(f"--define names {name}, which {title} does not use.")
        elif language is not MOJO:
            _set_macro(files, language.main, name, value)
    return files


def _set_macro(files: dict[str, bytes], main: str, name: str, value: str) -> None:
    line, found = f"#define {name} {value}".encode(), False
    written = re.compile(rf"(?m)^[ \t]*#[ \t]*define[ \t]+{name}(?![\w(])(?:.*\\\r?\n)*.*".encode())

    def replacement(old: re.Match[bytes]) -> bytes:
        opened = b" /*" if old[0].rfind(b"/*") > old[0].rfind(b"*/") and b"//" not in old[0] else b""
        return line + opened + b"\n" * old[0].count(b"\n")

    for path in [path for path in files if path.lower().endswith(_C_SUFFIXES)]:
        text = without_bom(files[path])
        if re.search(rf"\bconst(expr)?\b[^;()\n]{{1,200}}\b{name}\s*=".encode(), text):
            raise UsageError(f"--define sets macros, and {name} is a C++ constant. Write it as: #define {name} ...")
        if written.search(text):
            files[path], found = written.sub(replacement, text), True
    if not found:
        files[main] = line + b"\n#line 1\n" + without_bom(files[main])


def _set_constant(files: dict[str, bytes], name: str, value: str, title: str) -> None:
    known: list[str] = []
    for path, data in [(path, data) for path, data in files.items() if path.endswith(".py")]:
        try:
            text = decode_python(data) if len(files) == 1 or name.encode() in data else ""
            constants = list(_constants(parse_python(text)))
        except _UNREADABLE:
            known.append(name)  # importing it says what is wrong
            continue
        known += [each for each, _ in constants]
        lines = text.encode().splitlines(keepends=True)
        for node in reversed([node for each, node in constants if each == name]):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            new = f"({_expression(name, value, node)}".encode() + b"\n" * (last - first) + b")"
            joined = lines[first][: node.col_offset] + new + lines[last][node.end_col_offset :]
            lines[first : last + 1] = joined.splitlines(keepends=True)
            files[path] = b"".join(lines).decode().encode(python_encoding(data), errors="backslashreplace")
    if name not in known:
        hint = f" {nearest(name, dict.fromkeys(known))}" if known else ""
        raise UsageError(f"--define names {name}, but {title} has no line `{name} = ...` at its top level.{hint}")


def _constants(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Each name that the top level assigns a value of its own, and that value. Triton's wrapper is no part of it."""
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = list(zip(targets, values, strict=True))
            case ast.Assign([target], value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                pairs = [(target, value)]
            case _:
                pairs = []
        for target, value in pairs:
            if isinstance(value, ast.Call) and called_name(value) == "constexpr" and len(value.args) == 1:
                value = value.args[0]
            if isinstance(target, ast.Name):
                yield target.id, value


def _expression(name: str, value: str, old: ast.expr) -> str:
    """A shell takes quotes away, so a string needs none where it replaces a string."""
    if isinstance(old, ast.Constant) and isinstance(old.value, str) and value[0] not in "'\"":
        return ascii(value)
    try:
        match parse_python(value).body:
            case [ast.Expr(expression)]:
                return ast.unparse(expression)
    except _UNREADABLE:
        pass
    raise UsageError(f"--define gives {name} the value {value!r}, which is no Python expression.")
