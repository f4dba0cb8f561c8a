"""A contest's copy of each version of a problem. Entries are graded on it, so no edit can reach them.

`versions/NAME/DIGEST` holds `files/`, `label.json`, and whatever is made from those.
"""

import dataclasses
import functools
import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from grader.contest.store.config import Listed
from grader.core.files import explained, write_atomically
from grader.errors import UsageError
from grader.formats.contents import contents, copy_problem
from grader.formats.find import load_problem

_LABEL, _FILES = "label.json", "files"


@dataclass(frozen=True, kw_only=True)
class _CopyLabel:
    version: int = 1
    path: str
    """Within `files/`."""
    name: str
    """The problem's own, which in some formats depends on where it lies."""
    case_args: tuple[str, ...]
    stamp: str


def place_of(folder: Path, name: str, sha256: str) -> Path:
    return folder / "versions" / name / sha256


def stamp_of(listed: Listed) -> str:
    """It changes with any of the problem's files, also with those that its digest leaves out."""
    with explained("read the problem", listed.path):
        found = {name: os.stat(file) for name, file in contents(listed.problem)[1].items()}
    facts = sorted((name, each.st_size, each.st_mtime_ns) for name, each in found.items())
    return hashlib.sha256(ascii([listed.problem.sha256, listed.case_args, facts]).encode()).hexdigest()


def keep_copy(folder: Path, listed: Listed) -> Listed:
    """Returns the copy. One that exists takes up those edits that leave the digest as it is."""
    place, stamp = place_of(folder, listed.name, listed.problem.sha256), stamp_of(listed)
    if (label := _read_label(place)) is None or label.stamp != stamp:
        with explained(f"copy {listed.name} to", place):
            (place / _FILES).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=place) as draft:
                path = copy_problem(listed.problem, Path(draft))
                if load_problem(Path(draft, path), case_args=listed.case_args).sha256 != listed.problem.sha256:
                    raise UsageError(f"{listed.name} changed while it was being copied. Try again.")
                _move_over(Path(draft), place / _FILES)
        label = _CopyLabel(path=path, name=listed.problem.name, case_args=listed.case_args, stamp=stamp)
        write_atomically(place / _LABEL, msgspec.json.encode(label), "copy's label")
    return _load(place, label)


def find_copy(folder: Path, name: str, sha256: str) -> Listed | None:
    label = _read_label(place := place_of(folder, name, sha256))
    return _load(place, label) if label else None


def _move_over(draft: Path, files: Path) -> None:
    """File by file, since a grading may be reading the old ones. All that it reads is the same in both."""
    new, old = ({each.relative_to(top) for each in top.rglob("*") if each.is_file()} for top in (draft, files))
    for name in new:
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(draft / name, files / name)
    for name in old - new:
        (files / name).unlink(missing_ok=True)


def _read_label(place: Path) -> _CopyLabel | None:
    try:
        return msgspec.json.decode((place / _LABEL).read_bytes(), type=_CopyLabel)
    except (OSError, msgspec.DecodeError):
        return None


@functools.lru_cache(maxsize=256)
def _load(place: Path, label: _CopyLabel) -> Listed:
    path = place / _FILES / label.path
    problem = dataclasses.replace(load_problem(path, case_args=label.case_args), name=label.name)
    return Listed(name=place.parent.name, path=path, case_args=label.case_args, problem=problem)
