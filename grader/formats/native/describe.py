"""Describes a problem folder without running any of it."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from grader.core.problem import Problem, digest_files
from grader.errors import ProblemError
from grader.formats.native.baseline import wrap_reference
from grader.formats.native.spec import NativeSpec, parse_spec
from grader.formats.sources import Candidate, read_text

FORMAT = "native"
SPEC_FILE = "problem.toml"
CODE_FILE = "problem.py"
SUBMISSIONS = "submissions"
MAX_FILES = 1000
MAX_BYTES = 1 << 30
_NOT_BINDING = (SPEC_FILE, "template.py", SUBMISSIONS)


def recognises(candidate: Candidate) -> bool:
    return os.path.lexists(_folder(candidate.path) / SPEC_FILE)


def _folder(path: Path) -> Path:
    """Either of a problem's two files stands for its folder."""
    return path.parent if path.name in (SPEC_FILE, CODE_FILE) and os.path.isfile(path.with_name(SPEC_FILE)) else path


def describe(candidate: Candidate) -> Problem:
    """Raises `ProblemError`, naming the file at fault."""
    folder = _folder(candidate.path).resolve()
    spec = read_spec(folder)
    read_text(folder / CODE_FILE)
    signature = f"def {spec.entry}({', '.join(spec.parameters)})"
    returns = f"    return {', '.join(spec.returned)}\n" if spec.returned else ""
    return Problem(
        name=spec.name,
        format=FORMAT,
        path=str(folder),
        sha256=digest(folder, spec),
        task="grader.formats.native.referee.task:NativeTask",
        entry=spec.entry,
        signature=signature,
        c_entry=spec.c_entry,
        cases=spec.cases,
        limits=spec.limits,
        ranking=spec.ranking,
        cache=spec.cache,
        reads_all_inputs=spec.reads_all_inputs,
        flops_type=spec.flops_type,
        baseline=_baseline(folder, spec),
        title=spec.title,
        statement=_text_or(folder / "statement.md", ""),
        template=_text_or(folder / "template.py", f"import torch\n\n\n{signature}:\n    ...\n{returns}"),
    )


def read_spec(folder: Path) -> NativeSpec:
    return parse_spec(read_text(folder / SPEC_FILE), str(folder / SPEC_FILE))


def _text_or(path: Path, default: str) -> str:
    return read_text(path) if os.path.isfile(path) else default


def digest(folder: Path, spec: NativeSpec) -> str:
    """Covers the binding keys of problem.toml, and every file that problem.py could depend on."""
    hashes = [(SPEC_FILE, spec.sha256.encode())]
    for name, path in _binding_files(folder):
        if path.suffix == ".py":
            hashes.append((name, read_text(path).encode()))
            continue
        try:
            with path.open("rb") as file:
                hashes.append((name, hashlib.file_digest(file, "sha256").digest()))
        except OSError as error:
            raise ProblemError(f"{path} cannot be read: {error.strerror}.") from None
    return digest_files(hashes)


def all_files(folder: Path) -> list[Path]:
    """Those that may be read, whether or not they exist."""
    named = [folder / name for name in (SPEC_FILE, "statement.md", "template.py")]
    return [*named, *(path for top in (folder, folder / SUBMISSIONS) for _, path in _binding_files(top))]


def digested_files(folder: Path) -> list[Path]:
    return [folder / SPEC_FILE, *(path for _, path in _binding_files(folder))]


def _binding_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file's name in the digest, and its path."""
    count = size = 0
    for parent, folders, files in os.walk(folder, followlinks=True):
        for names in (folders, files):
            names[:] = [name for name in names if _binds(name, top=parent == str(folder))]
        count += len(folders) + len(files)
        try:
            paths = [path for name in files if (path := Path(parent, name)).is_file()]
            size += sum(path.stat().st_size for path in paths)
        except OSError as error:  # in a loop of links, Linux may resolve one path once and refuse it the next time
            raise ProblemError(
                f"{error.filename} cannot be read: {error.strerror}. Give the problem a folder of its own."
            ) from None
        if count > MAX_FILES or size > MAX_BYTES:
            raise ProblemError(
                f"{folder} holds more than {MAX_FILES} files or {MAX_BYTES >> 30} GiB. "
                "Give the problem a folder of its own."
            )
        for path in paths:
            yield os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace"), path


def _binds(name: str, top: bool) -> bool:
    litter = name.startswith(".") or name == "__pycache__" or name.endswith((".md", ".pyc", "~"))
    return not litter and not (top and name in _NOT_BINDING)


def _baseline(folder: Path, spec: NativeSpec) -> str | None:
    if spec.baseline is None:
        return wrap_reference(
            spec, {name: read_text(path) for name, path in _binding_files(folder) if name[-3:] == ".py"}
        )
    path = folder / SUBMISSIONS / spec.baseline
    if not spec.baseline.startswith("accepted/") or ".." in path.parts:
        raise ProblemError(
            f"{folder / SPEC_FILE}: baseline must name a file under {SUBMISSIONS}/, such as "
            f'"accepted/torch_eager.py", not {spec.baseline!r}.'
        )
    if not os.path.isfile(path):
        raise ProblemError(f"{folder / SPEC_FILE}: the baseline {spec.baseline!r} is no file in {SUBMISSIONS}/.")
    return read_text(path)
