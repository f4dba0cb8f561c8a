"""A checkout of GPU MODE problems: the competition files that name them, and the headers that refer to those names."""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.errors import ProblemError, UsageError
from grader.formats.gpumode.bounded_yaml import read_yaml

VARIABLE = "GPU_MODE_CHECKOUT"


@dataclass(frozen=True)
class Listing:
    name: str
    directory: str
    folder: Path
    gpus: tuple[str, ...]


def gpu_names(value: Any) -> tuple[str, ...]:
    return tuple(each for each in value if isinstance(each, str)) if isinstance(value, list) else ()


def listings(root: Path) -> list[Listing]:
    """The problems that the competition files in `root`, or in its `problems` folder, list. Other YAML is ignored."""
    files = [*sorted(root.glob("*.yaml")), *sorted(root.glob("problems/*.yaml"))]
    return [listing for file in files for listing in _read_competition(file)]


def _read_competition(file: Path) -> Iterator[Listing]:
    try:
        competition = read_yaml(file)
    except ProblemError:
        return
    problems = competition.get("problems") if isinstance(competition, dict) else None
    for entry in problems if isinstance(problems, list) else ():
        match entry:
            case {"name": str(name), "directory": str(directory)} if "\0" not in directory:
                yield Listing(name, directory, (file.parent / directory).resolve(), gpu_names(entry.get("gpus")))


def listings_of(folder: Path) -> list[Listing]:
    return [listing for root in folder.parents[:2] for listing in listings(root) if listing.folder == folder]


def nearby() -> list[Listing]:
    """The problems of the checkout that the environment names, or else of the one around the working folder."""
    if named := os.environ.get(VARIABLE):
        if found := listings(Path(named)):
            return found
        raise UsageError(f"{VARIABLE} is {named}, which holds no GPU MODE competition files.")
    here = Path.cwd()
    return next(filter(None, map(listings, [here, *here.parents[:3]])), [])


def find(name: str, among: list[Listing]) -> Path | None:
    """By name or directory, or else by the folder's own name, as some starters' headers do, if only one has it."""
    folders = {listing.folder for listing in among if name == listing.folder.name}
    by_folder = folders.pop() if len(folders) == 1 else None
    return next((listing.folder for listing in among if name in (listing.name, listing.directory)), by_folder)


def require(name: str, among: list[Listing]) -> Path:
    if not among:
        raise UsageError(
            f"The submission names the leaderboard {name!r}, but no checkout of GPU MODE problems was found. "
            f"Pass one as --problem, or set {VARIABLE}."
        )
    if folder := find(name, among):
        return folder
    close = difflib.get_close_matches(name, [listing.name for listing in among], n=1)
    raise UsageError(f"The checkout has no leaderboard {name!r}." + (f" Did you mean {close[0]}?" if close else ""))


def leaderboard_header(submission: str) -> str | None:
    """The name in a `#!POPCORN leaderboard NAME` line among the leading comments or, as for popcorn-cli, anywhere."""
    directives: dict[str, str] = {}
    for line in submission.removeprefix("\ufeff").splitlines():
        if not line.startswith(("#", "//")):
            break
        marker, *words = line.split()
        if marker not in ("#!POPCORN", "//!POPCORN"):
            continue
        key = {"leaderboard": "leaderboard", "gpu": "gpu", "gpus": "gpu"}.get(words[0].lower()) if words else None
        if key is None or len(words) < 2:
            raise UsageError(f"The header {line[:80]!r} must read '{marker} leaderboard NAME' or '{marker} gpu NAME'.")
        if key in directives:
            raise UsageError(f"The submission has two '{marker} {key}' headers.")
        directives[key] = words[1][:200]
    later = re.findall(r"(?m)^(?:#|//)!POPCORN[ \t]+(?i:leaderboard)[ \t]+(\S{1,200})", submission)
    return directives.get("leaderboard") or (later[-1] if later else None)
