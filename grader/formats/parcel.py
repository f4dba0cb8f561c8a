"""A problem's files as they travel, in a request or through a queue, and the folder in which they are unpacked.

Whoever sent them is a stranger. Nothing here runs their code, and `describe` marks the problem as foreign.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from grader.core.files import MIB, TooLarge, explained
from grader.core.problem import Problem
from grader.core.submission import check_files
from grader.core.text import one_line
from grader.errors import ProblemError, UsageError
from grader.formats import sources, table
from grader.formats.catalog import Catalog
from grader.formats.contents import contents
from grader.formats.gpumode import describe as gpumode
from grader.host import paths

FORMAT = 1
MAX_BYTES = 64 * MIB
UNUSED_SECONDS = 7 * 24 * 3600
"""An unpacked copy goes after this long without use. It is only a cache: whoever needs it again has the parcel."""
_SOURCE_FILE = "problem.py"


@dataclass(frozen=True, kw_only=True)
class Parcel:
    """Checked when made: bad or too many files raise `UsageError`."""

    files: dict[str, bytes] = field(repr=False)
    path: str | None = None
    """The problem's file or folder among them. None if they hold just one problem."""
    name: str | None = None
    """Replaces the name that the problem would take from its place."""
    format: int = FORMAT

    def __post_init__(self) -> None:
        _check_size(sum(map(len, self.files.values())))
        try:
            check_files("", self.files)
        except UsageError as error:
            raise UsageError(str(error).replace("submission ", "problem", 1)) from None
        if self.path not in (None, ".") and not any(f"{name}/".startswith(f"{self.path}/") for name in self.files):
            raise UsageError(f"The problem has no file or folder {one_line(str(self.path))[:200]}.")
        if self.name is not None and not (0 < len(self.name) <= 200 and self.name.isprintable()):
            raise UsageError("A problem's name must have 1 to 200 printable characters.")

    @classmethod
    def from_source(cls, given: Mapping[str, Any]) -> "Parcel":
        """From `{"source": TEXT}`, and perhaps a `filename`, whose stem names the problem."""
        source, name = given.get("source"), given.get("filename") or _SOURCE_FILE
        if not (isinstance(source, str) and isinstance(name, str)) or given.keys() - {"source", "filename"}:
            raise UsageError('A problem that comes as source must be {"source": TEXT}, with an optional "filename".')
        if not name.endswith(".py"):
            raise UsageError("A problem that comes as source is one Python file, so its filename must end in .py.")
        if len(data := source.encode(errors="surrogatepass")) > sources.MAX_FILE_BYTES:
            raise TooLarge(f"The problem's source is over the limit of {sources.MAX_FILE_BYTES // MIB} MiB.")
        return cls(files={name: data}, path=name)

    @classmethod
    def of(cls, problem: Problem) -> "Parcel":
        """Raises `TooLarge` before it reads anything."""
        path, files = contents(problem)
        with explained("read the problem", problem.path):
            _check_size(sum(file.stat().st_size for file in files.values()))
            return cls(files={name: file.read_bytes() for name, file in files.items()}, path=path, name=problem.name)

    @classmethod
    def decode(cls, data: bytes) -> "Parcel":
        try:
            parcel = msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise UsageError(f"The stored problem is damaged: {error}.") from None
        if parcel.format != FORMAT:
            raise UsageError(f"The stored problem is not in format {FORMAT}, the one that this grader reads.")
        return parcel

    @cached_property
    def encoded(self) -> bytes:
        return msgspec.json.encode(self, order="sorted")

    @cached_property
    def digest(self) -> str:
        """Of the files as they came. `Problem.sha256` is another, which also covers the case arguments."""
        return hashlib.sha256(self.encoded).hexdigest()

    def check(self) -> None:
        """Raises `UsageError` or `ProblemError` unless it holds a problem, and all of that problem's files."""
        with self._in_its_senders_terms():
            self._locate()

    def describe(self, **options: Any) -> Problem:
        """As `table.describe`."""
        with self._in_its_senders_terms():
            problem = table.describe(self._locate(), **options)
        assert problem
        return replace(problem, name=self.name or problem.name, foreign=True)

    def _locate(self) -> Path:
        root = self._unpacked()
        found = {"": root / self.path} if self.path else Catalog(root).problems()
        if len(found) > 1:
            raise UsageError(f"The files hold several problems, such as {' and '.join(list(found)[:2])}. Name one.")
        if not found or (kind := table.format_of(path := found.popitem()[1])) is None:
            raise UsageError(
                "That is no problem in a format that we read. "
                "A KernelBench file must define Model, get_inputs and get_init_inputs."
            )
        if kind.package == "gpumode":  # The one format that names its files by path. One could be the signing key.
            _require_inside(root, path if path.is_dir() else path.parent)
        return path

    @contextlib.contextmanager
    def _in_its_senders_terms(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, ProblemError) as error:
            raise type(error)(str(error).replace(f"{self._root}/", "").replace(str(self._root), ".")) from None

    @cached_property
    def _root(self) -> Path:
        return (paths.cache_folder() / "problems").resolve() / self.digest / "problem"

    def _unpacked(self) -> Path:
        """It appears whole, however many threads and processes race."""
        folder = self._root.parent
        with explained("unpack the problem in", folder.parent):
            with contextlib.suppress(FileNotFoundError):
                os.utime(folder)
                return self._root
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_unused(folder.parent)
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
                (root := Path(draft, "whole", self._root.name)).mkdir(parents=True)
                for name, data in self.files.items():
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    (root / name).write_bytes(data)
                    (root / name).chmod(0o644)  # root's confined referee is another user
                try:
                    root.parent.rename(folder)
                except OSError:
                    if not folder.is_dir():
                        raise
        return self._root


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The problem's files are over the limit of {MAX_BYTES // MIB} MiB. Install it on the workers.")


def _require_inside(root: Path, task: Path) -> None:
    try:
        inside = all(Path(os.path.normpath(file)).is_relative_to(root) for file in gpumode.all_files(task))
    except ValueError as error:
        raise ProblemError(f"{task / 'task.yml'}: {error}.") from None
    if not inside:
        raise UsageError("Its task.yml names a file that did not come with it. Send a folder that holds them all.")


def _remove_unused(store: Path) -> None:
    """At most hourly. A copy is first moved aside, so that none is ever found half removed."""
    stamp, now = store / "swept", time.time()
    if stamp.exists() and stamp.stat().st_mtime > now - 3600:
        return
    stamp.touch()
    for folder in store.iterdir():
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < now - UNUSED_SECONDS:
                shutil.rmtree(folder.rename(folder.with_suffix(".gone")))
