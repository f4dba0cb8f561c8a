"""Lists the problems of any format under a folder, and finds them by name. Runs none of their code."""

import contextlib
import difflib
import functools
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from grader.errors import ProblemError, UsageError
from grader.formats import table
from grader.formats.gpumode import checkout
from grader.formats.native.describe import SPEC_FILE, read_spec
from grader.formats.trace.files import TraceFiles

MAX_DEPTH = 8
MAX_ENTRIES = 200_000
_SUFFIXES = (".py", ".json")
_SKIPPED = ("__pycache__", "node_modules", "site-packages")


class Catalog:
    """The problems in a folder, or the one problem that the path itself is. Keep it to look up many names.

    A problem's full name is its GPU MODE leaderboard, or else its path from the folder, without a suffix. It also
    answers to any ending of its path, to the number that starts its file's name (`level1/25`), and to the name in its
    problem.toml or definition. A name is only ever compared, never opened, and a link that leads out of the folder is
    ignored.
    """

    def __init__(self, folder: str | os.PathLike[str], depth: int = MAX_DEPTH) -> None:
        given = os.path.expanduser(folder)
        if not os.path.exists(given):
            raise UsageError(f"There are no problems at {given}: no such file or folder.")
        self.root, self._depth = Path(given).resolve(), depth
        self._recognised = functools.cache(_recognised)
        self._listings = functools.cache(checkout.listings)

    def problems(self) -> dict[str, Path]:
        """Every problem by its full name, with numbers in their order. This reads each file that might be one."""
        return {name: path for name, path in self._candidates.items() if self._recognised(path)}

    def find(self, name: str) -> Path:
        """Reads only the files that go by `name`. Raises `UsageError` unless it means exactly one problem."""
        exact = [name] if name in self._candidates else []
        loose = self._aliases.get(name.rstrip("/"), [])
        for wanted in (True, None):  # A file that cannot be parsed comes last, so that loading it shows its fault.
            for names in (exact, loose):
                found = [each for each in names if self._recognised(self._candidates[each]) is wanted]
                if len(found) == 1:
                    return self._candidates[found[0]]
                if found:
                    raise UsageError(f"{name!r} could mean any of these in {self.root}: {', '.join(found[:10])}.")
        close = difflib.get_close_matches(name[:200], self._aliases, n=1)
        hint = f" Did you mean {close[0]!r}?" if close and close[0] != name else ""
        raise UsageError(f"There is no problem named {name[:200]!r} in {self.root}.{hint}")

    @cached_property
    def _candidates(self) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for path in sorted(self._walk(), key=_natural_order):
            relative = Path(path.name) if path == self.root else path.relative_to(self.root)
            names = [*self._leaderboards(path), str(relative.with_name(_stem(path))), str(relative), f"./{relative}"]
            found[next(name for name in names if name not in found)] = path
        return found

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        """Each short name, and the full names that it may stand for."""
        aliases: dict[str, list[str]] = {}
        for name, path in self._candidates.items():
            lasts = {path.name, _stem(path)}
            if number := re.match(r"([0-9]+)_", path.name):
                lasts |= {number[1], str(int(number[1]))}
            folders = path.parent.parts[len(self.root.parts) - 1 :]
            endings = {"/".join((*folders[start:], last)) for start in range(len(folders) + 1) for last in lasts}
            for alias in {name, *endings, *self._leaderboards(path), *_declared_name(path)}:
                aliases.setdefault(alias, []).append(name)
        return aliases

    def _leaderboards(self, path: Path) -> list[str]:
        if not os.path.exists(path / "task.yml"):
            return []
        return [each.name for root in path.parents[:2] for each in self._listings(root) if each.folder == path]

    def _walk(self) -> Iterator[Path]:
        """Each folder that is a problem, and each file outside those folders that might be one."""
        pending, seen = [(self.root, self.root.is_dir(), 0)], 0
        while pending:
            path, is_folder, depth = pending.pop()
            if not is_folder or self._recognised(path) is not False:
                yield path
            elif depth < self._depth and not path.is_symlink():
                with contextlib.suppress(OSError), os.scandir(path) as entries:
                    for entry in entries:
                        if (seen := seen + 1) > MAX_ENTRIES:
                            raise UsageError(f"{self.root} holds over {MAX_ENTRIES:,} files. Name a folder inside it.")
                        if self._may_hold_a_problem(entry):
                            pending.append((Path(entry.path), os.path.isdir(entry), depth + 1))

    def _may_hold_a_problem(self, entry: os.DirEntry[str]) -> bool:
        if entry.name.startswith(".") or entry.name in _SKIPPED:
            return False
        if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(self.root):
            return False
        return entry.name.lower().endswith(_SUFFIXES) or os.path.isdir(entry)


def _recognised(path: Path) -> bool | None:
    """None for a file that cannot be read or parsed."""
    try:
        return table.format_of(path) is not None
    except ProblemError:
        return None


def _stem(path: Path) -> str:
    return path.stem if path.suffix.lower() in _SUFFIXES else path.name


def _declared_name(path: Path) -> list[str]:
    with contextlib.suppress(ProblemError):
        if os.path.exists(path / SPEC_FILE):
            return [read_spec(path).name]
        if layout := TraceFiles.at(path):
            return [layout.read_definition().name]
    return []


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", str(path)))]
