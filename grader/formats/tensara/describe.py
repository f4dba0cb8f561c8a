"""Makes a `Problem` from a Tensara folder. Only running def.py can list its cases."""

import ast
import keyword
import os
import re
from pathlib import Path
from typing import Any, Literal

import msgspec

from grader.core.c_entry import TYPES, CEntry, Parameter
from grader.core.files import shipped_text
from grader.core.problem import Limits, Problem
from grader.errors import ProblemError, UsageError
from grader.formats import randomness, sources
from grader.formats.sources import Candidate, ProblemFile

CODE_FILE, STATEMENT_FILE = "def.py", "problem.md"
MODULE, STAND_IN = "tensara_problem", "problem"
_C_TYPES = {"float16": "__half", "float8": "__nv_fp8_e4m3", "float4": "uint8_t"}


class _Declared(msgspec.Struct):
    name: str
    type: Literal["float", "double", "float16", "float8", "float4", "int", "uint8_t", "uint32_t", "uint64_t", "size_t"]
    pointer: bool = False
    const: bool = False


def recognises(candidate: Candidate) -> bool:
    return os.path.isfile(_folder(candidate) / CODE_FILE)


def _folder(candidate: Candidate) -> Path:
    return (candidate.path.parent if candidate.path.name in (CODE_FILE, STATEMENT_FILE) else candidate.path).resolve()


def describe(candidate: Candidate, case_args: dict[str, list[Any]] | None = None) -> Problem:
    if case_args and case_args != {"cases": ["sample"]}:
        raise UsageError("A Tensara problem takes only --case-arg cases=sample.")
    folder = _folder(candidate)
    source = sources.read(folder / CODE_FILE)  # Its neighbours are solutions, one of them named torch.py.
    definition = _problem_class(source)
    parameters = _parameters(source, definition)
    files = {f"{MODULE}.py": source}
    stand_in = shipped_text("player/drivers/tensara_base.py")
    signature = f"def solution({', '.join(each.name for each in parameters)})"
    title, statement = _statement(folder / STATEMENT_FILE)
    return Problem(
        name=folder.name,
        format="tensara",
        path=str(folder),
        sha256=sources.digest(files, bool(case_args)),
        task="grader.formats.tensara.referee.task:TensaraTask",
        settings={
            "sources": sources.texts(files) | {f"{STAND_IN}.py": stand_in},
            "origins": sources.origins(files),
            "class": definition.name,
            "sample": bool(case_args),
        },
        entry="solution",
        signature=signature,
        c_entry=CEntry(symbol="solution", parameters=parameters, stream=False),
        limits=Limits(run_seconds=300.0, problem_seconds=300.0),
        baseline=_baseline(stand_in, source, definition.name),
        unrankable=(*randomness.few_seeds(files.values()), *(["the sample's inputs are public"] if case_args else [])),
        title=title,
        statement=statement,
        template=_template(signature, parameters),
    )


def _problem_class(source: ProblemFile) -> ast.ClassDef:
    found = [
        node
        for node in source.tree.body
        if isinstance(node, ast.ClassDef) and any(ast.unparse(base).endswith("Problem") for base in node.bases)
    ]
    if not found:
        raise ProblemError(f"{source.path} defines no subclass of Problem.")
    return next((node for node in found if node.name == source.path.parent.name.replace("-", "_")), found[-1])


def _parameters(source: ProblemFile, definition: ast.ClassDef) -> tuple[Parameter, ...]:
    for node in reversed(definition.body):
        match node:
            case ast.Assign(targets=[ast.Name("parameters")]) | ast.AnnAssign(target=ast.Name("parameters")):
                try:
                    declared = msgspec.convert(ast.literal_eval(node.value or ""), list[_Declared])
                    return tuple(_parameter(at, each) for at, each in enumerate(declared))
                except (ValueError, TypeError, SyntaxError, msgspec.ValidationError) as error:
                    why = "it is not written out as a list of dicts" if "malformed node" in str(error) else error
                    raise ProblemError(f"{source.path}, line {node.lineno}: cannot use parameters: {why}.") from None
    raise ProblemError(f"{source.path}: the class {definition.name} has no list of parameters.")


def _parameter(position: int, declared: _Declared) -> Parameter:
    name, kind = declared.name, _C_TYPES.get(declared.type, declared.type)
    if not (declared.pointer or TYPES[kind].by_value):
        raise ValueError(f"{name} is a {declared.type}, which can only be passed by a pointer")
    if not name.isidentifier() or keyword.iskeyword(name):
        name = f"argument{position}"
    return Parameter(name=name, type=kind, argument=position, pointer=declared.pointer, const=declared.const)


def _statement(file: Path) -> tuple[str, str]:
    """The title in the front matter, and the text under it."""
    text = sources.read_text(file) if os.path.isfile(file) else ""
    head, found, body = text.partition("\n---\n")
    if not (found and head.startswith("---\n")):
        return "", text
    title = re.search(r"^title:(.*)$", head, re.MULTILINE)
    name = title[1].strip().strip("\"'") if title else ""
    return name, f"# {name or file.parent.name}\n\n{body.strip()}\n"


def _baseline(stand_in: str, source: ProblemFile, name: str) -> str:
    """One file that holds all that it needs, so that nothing of the problem has to be staged for other submissions."""
    return (
        f"{stand_in}\n\nimport sys\n\nsys.modules[{STAND_IN!r}] = sys.modules[__name__]\n"
        f"names = {{'__name__': __name__}}\nexec(compile({source.text!r}, {CODE_FILE!r}, 'exec'), names)\n"
        f"solution = as_solution(names[{name!r}]())\n"
    )


def _template(signature: str, parameters: tuple[Parameter, ...]) -> str:
    outputs = ", ".join(each.name for each in parameters if each.pointer and not each.const)
    return f'import torch\n\n\n{signature}:\n    """Write the result into {outputs or "the outputs"}."""\n    ...\n'
