"""Reads a problem's source files, and what can be told from them without running them."""

import ast
import io
import os
import threading
import tokenize
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grader.core.files import MIB, read_file
from grader.core.problem import digest_files
from grader.errors import ProblemError, UsageError

MAX_FILE_BYTES = MIB
MAX_FILES = 64
_PARSING = threading.Lock()


def parse_python(text: str) -> ast.Module:
    """One thread at a time: in Python 3.11, `ast.parse` can raise SystemError when two are in it."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


@dataclass(frozen=True)
class ProblemFile:
    path: Path
    text: str

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return parse_python(self.text)
        except SyntaxError as error:
            raise ProblemError(f"{self.path}{f', line {error.lineno}' if error.lineno else ''}: {error.msg}.") from None
        except (ValueError, RecursionError, MemoryError):
            raise ProblemError(f"{self.path} is not valid Python, or is nested too deeply.") from None

    def names(self) -> set[str]:
        """What the module's top level may define."""
        return set(_bound_names(self.tree))

    def imports(self) -> set[str]:
        """Every module that it imports by absolute name, and each `module.name` that it imports from one."""
        found: set[str] = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
        return found


@dataclass(frozen=True)
class Candidate:
    """A path that may hold a problem. Several formats look at a Python file, which is read and parsed once."""

    path: Path

    @cached_property
    def is_python(self) -> bool:
        return self.path.resolve().suffix.lower() == ".py" and os.path.isfile(self.path)

    @cached_property
    def source(self) -> ProblemFile:
        return read(self.path.resolve())


def _bound_names(tree: ast.Module) -> Iterator[str]:
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        else:
            pending.extend(ast.iter_child_nodes(node))


def called_name(call: ast.Call) -> str:
    """`f` for both `f()` and `a.b.f()`."""
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def read_text(path: Path) -> str:
    """With no byte-order mark and with Unix line ends. UTF-8, unless a Python file's coding line says otherwise."""
    try:
        data = io.BytesIO(read_file(path, "problem's file", MAX_FILE_BYTES))
        encoding = tokenize.detect_encoding(data.readline)[0] if path.suffix.lower() == ".py" else "utf-8-sig"
        data.seek(0)
        return io.TextIOWrapper(data, encoding).read()
    except UsageError as error:
        raise ProblemError(str(error)) from None
    except (SyntaxError, ValueError, LookupError):
        raise ProblemError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read(path: Path) -> ProblemFile:
    return ProblemFile(path, read_text(path))


def with_neighbours(
    files: Mapping[str, ProblemFile], folder: Path, but: frozenset[str] = frozenset()
) -> dict[str, ProblemFile]:
    """`files`, and the modules in `folder` that they import, directly or not. A submission is never one of them."""
    found, pending = dict(files), list(files.values())
    while pending:
        for module in sorted(pending.pop().imports() - {"submission", *but}):
            name = f"{module}.py"
            if "." not in module and name not in found and (folder / name).is_file():
                found[name] = read(folder / name)
                pending.append(found[name])
                if len(found) > MAX_FILES:
                    raise ProblemError(f"The problem in {folder} imports more than {MAX_FILES} of its own files.")
    return found


def texts(files: Mapping[str, ProblemFile]) -> dict[str, str]:
    return {name: source.text for name, source in files.items()}


def origins(files: Mapping[str, ProblemFile]) -> dict[str, str]:
    """Where each file came from, for tracebacks."""
    return {name: str(source.path) for name, source in files.items()}


def digest(files: Mapping[str, ProblemFile], choices: object) -> str:
    """Covers the files, and `choices`: plain values that hold whatever else can change a verdict or a time."""
    named = {**texts(files), "/choices": ascii(choices)}
    return digest_files((name, text.encode()) for name, text in named.items())
