"""Which files belong to problems, and so are hidden from a submission even inside a folder that it can read.

A problem holds its reference, its hidden cases and its solutions. What its format stages is copied into the sandbox.
"""

import contextlib
import functools
import glob
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats import find
from grader.formats.catalog import Catalog
from grader.formats.gpumode.checkout import VARIABLE as CHECKOUT_VARIABLE
from grader.host import paths

_OWN_PACKAGE = Path(__file__).resolve().parent.parent
_CONTEST_FILE = "contest.toml"
_MAX_FOLDERS = 5000
"""How many folders of one problem are searched for symbolic links."""


def problem_files(problem: Problem, exposed: Iterable[str], import_folders: Iterable[str]) -> list[str]:
    """Real paths of files and folders. `import_folders` are those among `exposed` that hold installed packages."""
    roots, packages = ({Path(path).resolve() for path in each} for each in (exposed, import_folders))
    places = [*_installed(), Path(problem.path), *map(Path, problem.settings.get("originals", ()))]
    found = {*places, *_kept_elsewhere(problem)}
    # An editable install leaves a second copy of the bundled problems, and so does a grader in another environment.
    others = (folder for root in roots if root.name == "lib" for folder in root.glob("python3*/*-packages"))
    found |= {find.BUNDLED, *(folder / "grader/bundled" for folder in (*packages, *others))}
    for place in {each.resolve() for each in places}:
        root = next((folder for folder in place.parents if folder in roots), None)
        if root and not place.is_relative_to(_OWN_PACKAGE):
            found |= _collection(place, root, importable=root in packages)
    hidden = {_real(each) for path in found if os.path.exists(path) for each in (path, *_bytecode(path))}
    if clash := hidden & packages:
        raise UsageError(
            f"A problem's files lie directly in {min(clash)}. Submissions import from there, so they could read the "
            "answers. Give the problem a folder of its own."
        )
    needed = {folder for root in roots for folder in (root, *root.parents)}
    hidden |= {target for path in hidden if path.parent not in hidden for target in _link_targets(path, needed)}
    return sorted(map(str, hidden))


def _installed() -> list[Path]:
    """Reading every package's entry points takes 20 ms, so it is done again only once a package has come or gone."""
    folders = [*sys.path, os.environ.get(CHECKOUT_VARIABLE, "")]
    return _installed_as_of(tuple((each, os.stat(each).st_mtime_ns) for each in folders if os.path.exists(each)))


@functools.lru_cache(maxsize=1)
def _installed_as_of(_changes: tuple[tuple[str, int], ...]) -> list[Path]:
    return find.installed_paths()


def _kept_elsewhere(problem: Problem) -> Iterator[Path]:
    """A staged file is left alone: it is public, and may be part of a library that the submission imports."""
    for name, path in problem.settings.get("origins", {}).items():
        if not any(f"/{staged}".endswith(f"/{name}") for staged in problem.support):
            yield Path(path)
    yield from map(Path, problem.settings.get("private", ()))


def _collection(place: Path, root: Path, *, importable: bool) -> set[Path]:
    """The folder of problems that `place` is part of, and the problems near it. `root` is the readable folder above.

    That is the outermost folder inside `root`. A Python package may also be a library for submissions, though, so of
    a package only those parts go that hold problems.
    """
    top = _step_towards(root, place)
    if importable and top != place and not (top / _CONTEST_FILE).exists():
        return {_step_towards(top, each) for each in (place, *_problems_in(top, depth=4)) if each != top}
    return {top, *_problems_in(root, depth=1 if importable else 2)}


def _step_towards(folder: Path, inner: Path) -> Path:
    return folder / inner.relative_to(folder).parts[0]


def _problems_in(folder: Path, depth: int) -> list[Path]:
    return _search(folder, depth, folder.stat().st_mtime_ns)


@functools.lru_cache(maxsize=64)
def _search(folder: Path, depth: int, _changed: int) -> list[Path]:
    """This parses each Python file, so it is done again only once the folder has changed."""
    return list(Catalog(folder, depth).problems().values())


def _bytecode(path: Path) -> Iterable[Path]:
    return path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc") if path.suffix == ".py" else ()


def _link_targets(folder: Path, needed: set[Path]) -> Iterator[Path]:
    """What a problem's folder links to belongs to it, wherever that lies.

    But kernelbot stages a problem in any folder at hand, whose links may lead to Python and the system's libraries.
    So a home folder is not searched, and nor is any of `needed`.
    """
    pending = [] if paths.holds_home(folder) or not folder.is_dir() else [folder]
    for parent in itertools.islice(pending, _MAX_FOLDERS):  # grows as it goes
        if os.path.exists(parent / "pyvenv.cfg"):
            continue
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if entry.name[0] == "." or not (entry.is_symlink() or entry.is_dir()):
                    continue
                path = _real(entry.path) if entry.is_symlink() else Path(entry.path)
                if path not in needed and not parent.is_relative_to(path):
                    pending += [path] if os.path.isdir(path) else []
                    yield from [path] if entry.is_symlink() else []


def _real(path: str | Path) -> Path:
    """Unlike `Path.resolve`, it does not raise for a link that leads to itself."""
    return Path(os.path.realpath(path))
