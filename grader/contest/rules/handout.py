"""What contestants get of a problem: enough to grade themselves, with no solution and no hidden case."""

import ast
import re
import shlex
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from grader.contest.store.config import Listed
from grader.contest.store.copies import find_copy, place_of, stamp_of
from grader.core.files import explained
from grader.formats.contents import contents
from grader.formats.native import describe as native
from grader.formats.sources import read, read_text

_FOR_THE_AUTHOR = ("baseline", "needs", "admission")


def problem_flags(listed: Listed) -> str:
    """What `grade` needs, in the folder where the handout was unpacked."""
    path = f"./{_top(listed)}{contents(listed.problem)[0]}"
    return shlex.join(["--problem", path, *(word for each in listed.case_args for word in ("--case-arg", each))])


def handout(folder: Path, name: str, sha256: str) -> Path | None:
    """A zip of that version, which is kept beside its copy. None if there is no copy."""
    if (listed := find_copy(folder, name, sha256)) is None:
        return None
    file = place_of(folder, name, sha256) / f"handout-{stamp_of(listed)[:16]}.zip"
    if not file.exists():
        with explained("write", file), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            with zipfile.ZipFile(draft := Path(scratch, "draft"), "w", zipfile.ZIP_DEFLATED) as archive:
                _fill(archive, listed)
            draft.replace(file)
    return file


def _top(listed: Listed) -> str:
    """So that it unpacks into one folder."""
    return "" if all(name.startswith(f"{listed.name}/") for name in contents(listed.problem)[1]) else f"{listed.name}/"


def _fill(archive: zipfile.ZipFile, listed: Listed) -> None:
    (inner, files), top = contents(listed.problem), _top(listed)
    if listed.problem.format == native.FORMAT:
        folder = Path(listed.problem.path)
        archive.writestr(f"{top}{inner}/{native.SPEC_FILE}", spec := _public_spec(folder))
        needed = _needed(folder, spec)
        files = {name: file for name, file in files.items() if file in needed}
    for name, file in files.items():
        archive.write(file, top + name)


def _public_spec(folder: Path) -> str:
    """Written anew, since a comment may speak of a hidden case."""
    spec = tomllib.loads(read_text(folder / native.SPEC_FILE))
    cases = spec["cases"] = [case for case in spec["cases"] if not case.get("hidden")]
    for output in spec["outputs"].values():
        if isinstance(by_case := output.get("dtype"), dict):
            output["dtype"] = {case["name"]: by_case[case["name"]] for case in cases if case["name"] in by_case}
    if not any(case.get("timed", True) and case.get("weight", 1) for case in cases):  # A problem must score one.
        cases[-1] |= {"timed": True, "weight": 1}
    return tomlkit.dumps({key: value for key, value in spec.items() if key not in _FOR_THE_AUTHOR})


def _needed(folder: Path, spec: str) -> set[Path]:
    """The files that public code imports or names. Any other may be a solution, or the data of a hidden case."""
    others = [each for each in native.all_files(folder) if not each.is_relative_to(folder / native.SUBMISSIONS)]
    needed, pending, named = (
        {folder / "statement.md", folder / "template.py"},
        [folder / native.CODE_FILE],
        _words(spec),
    )
    while pending:
        needed.update(pending)
        named.update(name for file in pending if file.suffix == ".py" for name in _files_named(file))
        pending = [each for each in others if each not in needed and _file_name(each) in named]
    return needed - {folder / native.SPEC_FILE}


def _file_name(file: Path) -> str:
    return f"{file.parent.name}.py" if file.name == "__init__.py" else file.name


def _files_named(file: Path) -> Iterator[str]:
    tree = read(file).tree
    remarks = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=module) | ast.ImportFrom(module=str(module)):
                yield from (f"{part}.py" for part in module.split("."))
            case ast.Constant(value=str(text)) if node not in remarks:
                yield from (text.rpartition("/")[2], *_words(text))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.+-]+", text))
