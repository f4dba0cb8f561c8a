"""Finds and reads a definition, its workloads and their blobs, in either harness's layout."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

import msgspec

from grader.core.files import MIB, read_file, without_bom
from grader.errors import ProblemError, UsageError
from grader.formats.trace.schema import Definition, TraceLine, Workload

VARIABLE = "FLASHINFER_TRACE_DIR"
DEFINITION, WORKLOADS = "definition.json", "workload.jsonl"
MAX_FILE_BYTES = 16 * MIB
MAX_BLOB_BYTES = 8192 * MIB
MAX_WORKLOADS = 1000
_ROOT_FOLDERS = ("definitions", "workloads", "solutions", "traces", "blob")
_LFS_POINTER = b"version https://git-lfs"
T = TypeVar("T")


class Blob(msgspec.Struct, frozen=True):
    """A safetensors file. One that cannot be read has a `fault`, and fails only the cases that need it."""

    file: str = ""
    sha256: str = ""
    fault: str = ""


@dataclass(frozen=True)
class TraceFiles:
    definition: Path
    root: Path
    """The problem's folder for SOL-ExecBench, and the folder that holds definitions/ for FlashInfer."""
    is_sol: bool

    @classmethod
    def at(cls, path: Path) -> "TraceFiles | None":
        path = Path(os.path.abspath(path))
        folder = path.parent if path.name in (DEFINITION, WORKLOADS) else path
        if os.path.isfile(folder / DEFINITION):
            return cls(folder.resolve() / DEFINITION, folder.resolve(), is_sol=True)
        inside = next((parent for parent in path.parents[:4] if parent.name == "definitions"), None)
        if inside and path.suffix.lower() == ".json" and os.path.isfile(path):
            return cls(path.parent.resolve() / path.name, inside.parent.resolve(), is_sol=False)
        return None

    def private(self) -> list[Path]:
        """The folders that belong to the problem, or hold others' solutions to it."""
        roots = self._blob_roots()[1:] if self.is_sol else [self.root]
        return [root / name for root in roots for name in _ROOT_FOLDERS if os.path.isdir(root / name)]

    def read_definition(self) -> Definition:
        return _decode(_read(self.definition), Definition, str(self.definition))

    def read_workloads(self, name: str) -> dict[str, Workload]:
        """By where each stands, as "FILE, line N"."""
        found = {}
        for place, workload in self._workloads(name):
            found[place] = workload
            if len(found) > MAX_WORKLOADS:
                raise ProblemError(f"{place}: a problem has at most {MAX_WORKLOADS:,} workloads.")
        return found

    def _workloads(self, name: str) -> Iterator[tuple[str, Workload]]:
        if self.is_sol:
            yield from ((place, _decode(line, Workload, place)) for place, line in _lines(self.root / WORKLOADS))
            return
        spelling = name.encode() if name.isascii() else b""  # JSON has two ways to write any other letter.
        for file in sorted((self.root / "workloads").rglob("*.jsonl")):
            for place, line in _lines(file):
                if spelling in line:  # Another definition's bad line is no fault of this one.
                    trace = _decode(line, TraceLine, place)
                    if trace.definition == name:
                        yield place, trace.workload

    def find_blob(self, written: str) -> Blob:
        """Raises `ValueError` for a path that would leave its folder."""
        parts = PurePosixPath(written).parts
        if written.startswith("/") or ".." in parts or "\0" in written:
            raise ValueError(f"the path {written!r} must be relative, and stay inside its folder")
        for root in self._blob_roots():
            for start in range(len(parts) if self.is_sol else 1):  # SOL's paths start with folders of its own checkout.
                if os.path.isfile(file := root.joinpath(*parts[start:])):
                    if not file.resolve().is_relative_to(root):
                        raise ValueError(f"{file} is a link that leaves {root}. Put a copy in its place")
                    return _hashed(file)
        advice = f" Set {VARIABLE} to a copy of the flashinfer-trace data set." if self.is_sol else ""
        return Blob(fault=f"There is no file {written} in {' or '.join(map(str, self._blob_roots()))}.{advice}")

    def _blob_roots(self) -> list[Path]:
        named = os.environ.get(VARIABLE) if self.is_sol else None
        return [self.root, Path(named).resolve()] if named else [self.root]


def _hashed(file: Path) -> Blob:
    try:
        with file.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_BLOB_BYTES:
                return Blob(fault=f"{file} is over the limit of {MAX_BLOB_BYTES >> 30} GiB.")
            if stream.peek().startswith(_LFS_POINTER):
                return Blob(fault=f"{file} is only a Git LFS pointer. Run `git lfs pull` in its checkout.")
            return Blob(file=str(file), sha256=hashlib.file_digest(stream, "sha256").hexdigest())
    except OSError as error:
        return Blob(fault=f"{file} cannot be read: {error.strerror}.")


def _read(path: Path) -> bytes:
    try:
        return without_bom(read_file(path, "problem's file", MAX_FILE_BYTES))
    except UsageError as error:
        raise ProblemError(str(error)) from None


def _lines(path: Path) -> Iterator[tuple[str, bytes]]:
    for number, line in enumerate(_read(path).splitlines(), 1):
        if line.strip():
            yield f"{path}, line {number}", line


def _decode(data: bytes, kind: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProblemError(f"{place}: {str(error)[:300]}.") from None
