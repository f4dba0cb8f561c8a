"""Reads a batch's input, which is JSON Lines or a folder of KernelBench runs, one sample at a time."""

import codecs
import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

import msgspec

from grader.batch.sample import Loader, Sample
from grader.core.files import MIB, explained
from grader.core.problem import Problem
from grader.core.submission import MAIN
from grader.core.text import valid
from grader.errors import ProblemError, UsageError
from grader.formats import sources

MAX_LINE_BYTES = 32 * MIB
MAX_NAME = 200
_KERNEL_FILE = re.compile(r"(?:level_([0-9]{1,9})_)?problem_([0-9]{1,9})(?:_sample_([0-9]{1,9}))?_kernel\.py")


@dataclass(frozen=True, kw_only=True)
class ListedSample:
    sample: Sample
    address: str
    """What `SampleInput.sample_at` needs to read it again."""
    order: str
    """Samples are graded in the order of these."""
    where: str
    """Its place, for a person: a line or a file."""
    run: str = ""
    scope: str = ""
    """The run again, if the id is unique only within it."""
    level: str = ""
    problem_id: str | None = None
    sample_id: int | None = None
    """The last three are KernelBench's, where a file's name gives them."""


@dataclass(frozen=True)
class BadEntry:
    where: str
    message: str


class SampleInput(Protocol):
    def entries(self) -> Iterator[ListedSample | BadEntry]: ...

    def sample_at(self, address: str) -> Sample: ...


@contextlib.contextmanager
def open_input(path: str, loader: Loader) -> Iterator[SampleInput]:
    if os.path.isdir(path):
        yield _Runs(Path(path), loader)
        return
    with contextlib.ExitStack() as stack:
        with explained("read the input", path):
            if os.path.exists(path) and not os.path.isfile(path):
                raise ValueError("a batch reads its input twice, so it must be a file or a folder")
            file = stack.enter_context(open(path, "rb"))
            if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise ValueError("it is UTF-16, and JSON Lines must be UTF-8")
        yield _Lines(file)


@dataclass(frozen=True)
class _InputLine:
    id: str | int
    problem: str | int
    source: str | msgspec.UnsetType | None = msgspec.UNSET
    """Without one, it is a generation that gave no code. Skipping it would flatter the model."""
    filename: str | None = None
    run: str | int | None = None


class _Lines:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def entries(self) -> Iterator[ListedSample | BadEntry]:
        number, offset = 0, self._file.seek(0)
        has_source = set()
        while data := self._file.readline(MAX_LINE_BYTES + 1):
            number += 1
            try:
                if len(data) > MAX_LINE_BYTES:
                    while data and not data.endswith(b"\n"):
                        data = self._file.readline(MIB)
                    raise UsageError(f"It is over the limit of {MAX_LINE_BYTES // MIB} MiB.")
                if data.removeprefix(codecs.BOM_UTF8).strip():
                    sample, run, given = _parse(data)
                    has_source.add(given)
                    order, where = f"{number:012}", f"line {number}"
                    yield ListedSample(sample=sample, address=str(offset), order=order, where=where, run=run, scope=run)
            except UsageError as error:
                yield BadEntry(f"line {number}", str(error))
            offset = self._file.tell()
        if has_source == {False}:
            raise UsageError("No line of the input has the key `source`, which must hold the sample's code.")

    def sample_at(self, address: str) -> Sample:
        self._file.seek(int(address))
        return _parse(self._file.readline(MAX_LINE_BYTES + 1))[0]


def _parse(data: bytes) -> tuple[Sample, str, bool]:
    """The sample, its run, and whether the line has the key `source`."""
    try:  # Python's own reader, since Python's writer puts NaN in the keys that we ignore
        line = msgspec.convert(json.loads(data.decode("utf-8-sig")), _InputLine)
    except msgspec.ValidationError as error:
        raise UsageError(f"It must be an object with an id, a problem and a source. {error}.") from None
    except UnicodeError:
        raise UsageError("It is not UTF-8 text.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"It is not valid JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}.") from None
    except (RecursionError, ValueError):
        raise UsageError("It is nested too deeply, or holds too long a number.") from None
    problem, run = valid(str(line.problem)), "" if line.run is None else valid(str(line.run))
    if max(len(problem), len(run), len(line.filename or "")) > MAX_NAME:
        raise UsageError(f"Its problem, run and filename may each have at most {MAX_NAME} characters.")
    if isinstance(line.id, int) and abs(line.id) >= 2**63:
        raise UsageError("Its id is too large a number. Write it as a string.")
    return Sample(line.id, problem, line.source or "", line.filename or MAIN), run, line.source is not msgspec.UNSET


def _precision_of_run(folder: Path) -> str | None:
    """KernelBench writes down what it asked the model for: fp16 for TileLang, say. fp32 goes without saying."""
    if not (file := folder / "generation_config.yaml").is_file():
        return None
    try:  # Not as YAML, since pydra writes Python's own tags.
        stated = re.search(r"(?m)^precision: *['\"]?(\w+)", sources.read_text(file))
    except ProblemError as error:
        raise UsageError(str(error)) from None
    return stated[1] if stated and stated[1] != "fp32" else None


class _Runs:
    """One run's folder, or a folder of them."""

    def __init__(self, folder: Path, loader: Loader) -> None:
        self._folder, self._loader, self._precision = folder, loader, functools.cache(_precision_of_run)

    def entries(self) -> Iterator[ListedSample | BadEntry]:
        for address in self._python_files(self._folder, descend=not self._has_samples()):
            run = address.rpartition("/")[0]
            try:
                level, problem, sample = self._read_name(address)
                yield ListedSample(
                    sample=self.sample_at(address),
                    address=address,
                    order=f"{run}/{level:>14}{problem:09}{sample:09}",
                    where=address,
                    run=run,
                    level=level,
                    problem_id=str(problem),
                    sample_id=sample,
                )
            except UsageError as error:
                yield BadEntry(valid(address), str(error))

    def sample_at(self, address: str) -> Sample:
        level, problem, _ = self._read_name(address)
        path, name = self._folder / address, self._problem_name(level, problem)
        return Sample(address.removesuffix("_kernel.py"), name, path, precision=self._precision(path.parent))

    def _read_name(self, address: str) -> tuple[str, int, int]:
        """The level, the problem and the sample. Where the file's name has no level, that of its folder may."""
        path = Path(os.path.abspath(self._folder / address))
        if not (match := _KERNEL_FILE.fullmatch(path.name)):
            raise UsageError("Its name is not like level_1_problem_19_sample_0_kernel.py.")
        levels = [match[1]] if match[1] else re.findall("level_?([0-9]{1,9})", path.parent.name)
        return f"level{int(levels[0])}" if len(levels) == 1 else "", int(match[2]), int(match[3] or 0)

    def _problem_name(self, level: str, number: int) -> str:
        """A folder of problems that is not named for any level may stand for the sample's."""
        full = f"{level}/{number}" if level else str(number)
        if isinstance(self._loader.problem(full), str):
            found = self._loader.problem(str(number))
            if isinstance(found, Problem) and not re.fullmatch("level[0-9]+", Path(found.path).parent.name):
                return str(number)
        return full

    def _has_samples(self) -> bool:
        return any(map(_KERNEL_FILE.fullmatch, self._python_files(self._folder, descend=False)))

    def _python_files(self, folder: Path, *, descend: bool) -> Iterator[str]:
        with explained("read the folder", folder), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.name.endswith(".py"):
                    yield entry.name
                elif descend and entry.is_dir():
                    yield from (f"{entry.name}/{name}" for name in self._python_files(Path(entry), descend=False))
