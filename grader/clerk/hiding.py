"""Which files belong to problems, and so are hidden from a submission even inside a folder that it can read.

A problem holds its reference, its hidden cases and its solutions. What its format stages is copied into the sandbox.
"""

import functools
import glob
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from grader.core.problem import Problem
from grader.errors import UsageError
from grader.formats import find
from grader.formats.catalog import Catalog

_OWN_PACKAGE = Path(__file__).resolve().parent.parent
_CONTEST_FILE = "contest.toml"
_MAX_FOLDERS = 5000
"""How many folders of one problem are searched for symbolic links."""


def problem_files(problem: Problem, exposed: Iterable[str], import_folders: Iterable[str]) -> list[str]:
    """Real paths of files and folders. `import_folders` are those among `exposed` that hold installed packages."""
    roots, packages = ({Path(path).resolve() for path in paths} for paths in (exposed, import_folders))
    places = [*find.installed_paths(), Path(problem.path)]
    found = {*places, *_kept_elsewhere(problem)}
    # An editable install leaves a second copy of the bundled problems, and so does a grader in another environment.
    others = (folder for root in roots if root.name == "lib" for folder in root.glob("python3*/*-packages"))
    found |= {find.BUNDLED, *(folder / "grader/bundled" for folder in (*packages, *others))}
    for place in {each.resolve() for each in places}:
        root = next((folder for folder in place.parents if folder in roots), None)
        if root and not place.is_relative_to(_OWN_PACKAGE):
            found |= _collection(place, root, importable=root in packages)
    hidden = {each.resolve() for path in found if os.path.exists(path) for each in (path, *_other_forms(path))}
    if needed := hidden & packages:
        raise UsageError(
            f"A problem's files lie directly in {min(needed)}, or link to it. Submissions import from there, so they "
            "could read the answers. Give the problem a folder of its own."
        )
    return sorted(map(str, hidden))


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


def _other_forms(path: Path) -> Iterator[Path]:
    """A module's bytecode, and the links in a folder, whose targets belong to it wherever they lie."""
    if path.suffix == ".py":
        yield from path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc")
    for parent, folders, files in itertools.islice(os.walk(path, followlinks=True), _MAX_FOLDERS):
        if "pyvenv.cfg" in files:  # a virtual environment's links lead to Python itself
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        entries = (os.path.join(parent, name) for name in (*folders, *files))
        yield from (Path(entry) for entry in entries if os.path.islink(entry) and os.path.exists(entry))
