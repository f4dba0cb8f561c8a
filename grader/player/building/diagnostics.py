"""Cuts a compiler's output down to its first errors or warnings, each at the author's own file and line."""

import re
from pathlib import Path

from grader.player.building.resources import kernels_in
from grader.player.source import Complaint, Source

MOST_ERRORS, MOST_LINES_EACH, MOST_COLUMNS = 8, 6, 300
_PLACE = re.compile(r"(?P<path>[^\s:(][^:(]*)(?::(?P<line>\d+)(?P<column>:\d+)?|\((?P<nvcc_line>\d+)\)):")
_ERROR = re.compile(r"\b(error|fatal)( #[\w-]+)? *:|undefined reference to|multiple definition of")
_OTHER_SUBJECT = re.compile(
    r"\bwarning( #[\w-]+)? *:|^Remark:|^In file included|^ +from .*[,:]$|: In [a-z]|: At global scope|required from"
)
_PTXAS_REPORT = re.compile(r"ptxas info|\s+\d+ bytes stack frame")
_NINJA = re.compile(r"\[\d+/\d+\] |FAILED: |ninja: build stopped")
_SUMMARY = re.compile(
    r"\d+ (catastrophic )?errors? detected|[Cc]ompilation terminated|collect2:|\S*mojo: error: failed to"
)
_NEIGHBOURS = 8
_WARNING = re.compile(r"\bwarning( #[\w-]+)? *:|^ptxas info *: .*Performance Loss")


class CompileError(Complaint):
    pass


def first_errors(output: str, folder: Path, source: Source) -> str:
    """`folder` is where the compiler ran. Output in which no error can be recognised is given by its end."""
    places = _Places(folder, source)
    lines = [line for line in _without_ninja(output.splitlines()) if not _PTXAS_REPORT.match(line)]
    errors: list[list[str]] = []
    current: list[str] = []
    last_own_place = None
    for line in lines:
        if _SUMMARY.match(line):
            current = []
        elif _starts_an_error(line):
            current = [line]
            if last_own_place and not places.find(line):  # the error is in a library's header, and this led there
                current.append(last_own_place)
            errors.append(current)
        elif _OTHER_SUBJECT.search(line):
            current = []
            last_own_place = line if "required from" in line and places.find(line) else last_own_place
        elif line.strip():
            current.append(line)
    shown = [places.renamed(line) for each in errors[:MOST_ERRORS] for line in each[:MOST_LINES_EACH]] or lines[-30:]
    if len(errors) > MOST_ERRORS:
        shown.append("[and more errors]")
    return "\n".join(line if len(line) <= MOST_COLUMNS else f"{line[:MOST_COLUMNS]} [...]" for line in shown).strip()


def note_findings(output: str, folder: Path, source: Source) -> None:
    """From a build that worked. Warnings about a library's headers are left out."""
    places, findings = _Places(folder, source), source.findings
    warnings = (line for line in _without_ninja(output.splitlines()) if _WARNING.search(line) and line[0] != " ")
    inside = f"{source.root}/"  # where a solution's sources are unpacked
    own = dict.fromkeys(
        line for line in warnings if places.find(line) or line.startswith(inside) or not _PLACE.match(line)
    )
    shown = [places.renamed(line).removeprefix(inside)[:MOST_COLUMNS] for line in list(own)[:MOST_ERRORS]]
    findings.warnings += "".join(f"{line}\n" for line in shown + ["[and more warnings]"] * (len(own) > MOST_ERRORS))
    findings.kernels += kernels_in(output)


def error_lines(output: str) -> list[str]:
    """The first line of each error."""
    return list(filter(_starts_an_error, _without_ninja(output.splitlines())))


def _starts_an_error(line: str) -> bool:
    return bool(_ERROR.search(line)) and not line.startswith(" ") and not _SUMMARY.match(line)


def _without_ninja(lines: list[str]) -> list[str]:
    """Ninja repeats a command that failed, on the line after FAILED."""
    pairs = zip(["", *lines], lines, strict=False)
    return [line for before, line in pairs if not (_NINJA.match(line) or before.startswith("FAILED: "))]


class _Places:
    def __init__(self, folder: Path, source: Source) -> None:
        self._folder, self._source = folder, source
        self._texts: dict[Path, list[str]] = {}

    def find(self, line: str) -> re.Match[str] | None:
        """The place that `line` starts with, if that is in the author's code."""
        if not (found := _PLACE.match(line)):
            return None
        path = self._folder / found["path"]
        return found if self._is_submitted(path) or path.parent == self._folder else None

    def renamed(self, line: str) -> str:
        """With the author's name for that place. It may search all the source, so call it for few lines."""
        if not (found := self.find(line)):
            return line
        path, number = self._folder / found["path"], int(found["line"] or found["nvcc_line"])
        rest = line[found.end() :]
        if self._is_submitted(path):
            return f"{self._source.with_own_names(str(path))}:{number}{found['column'] or ''}:{rest}"
        if origin := self._origin(path, number):
            return f"{self._source.with_own_names(str(origin[0]))}:{origin[1]}:{rest}"
        return f"{path.name} (generated), line {number}:{rest}"

    def _is_submitted(self, path: Path) -> bool:
        folder = self._source.folder
        return path.is_relative_to(folder) if folder else path == self._source.main

    def _origin(self, generated: Path, number: int) -> tuple[Path, int] | None:
        """The line of Python that holds this line of a generated file: of several, the one with the same neighbours."""
        lines = self._lines(generated)
        if not 0 < number <= len(lines) or not lines[number - 1]:
            return None
        folder = self._source.folder
        matches = []
        for path in sorted(folder.rglob("*.py")) if folder else [self._source.main]:
            written = self._lines(path)
            for index, line in enumerate(written):
                if lines[number - 1] in line:
                    before = min(_NEIGHBOURS, index, number - 1)
                    ours = written[index - before : index + _NEIGHBOURS + 1]
                    theirs = lines[number - 1 - before : number + _NEIGHBOURS]
                    matches.append((-sum(map(str.__eq__, ours, theirs)), path, index + 1))
        return min(matches)[1:] if matches else None

    def _lines(self, path: Path) -> list[str]:
        """Without what Python's strings write differently from their values: escapes, and an f-string's braces."""
        if path not in self._texts:
            text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
            self._texts[path] = [re.sub(r"[\s\\]|(?<=\{)\{|(?<=\})\}", "", line) for line in text.split("\n")]
        return self._texts[path]
