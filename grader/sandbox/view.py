"""Which of the host's paths a box sees: the readable ones, less the hidden ones. The innermost of them decides."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path


class Visible:
    def __init__(self, readable: Iterable[str], hidden: Iterable[str] = ()) -> None:
        links: dict[Path, str] = {}
        wishes = {_follow(Path(path), links): True for path in readable if os.path.exists(path)}
        wishes |= {Path(path).resolve(): False for path in hidden if os.path.exists(path)}
        self.borders: dict[Path, bool] = {}
        """Each real path at which visibility changes, and whether it is visible. A folder precedes what it holds."""
        for path, visible in sorted(wishes.items()):
            if visible != self.shows(path):
                self.borders[path] = visible
        self.links = {link: target for link, target in links.items() if not self.shows(link)}
        """The symbolic links that lead to readable paths, and would be out of sight themselves."""

    def shows(self, path: Path) -> bool:
        """`path` has no symbolic link among its folders."""
        return next((self.borders[step] for step in (path, *path.parents) if step in self.borders), False)

    def pieces(self) -> Iterator[Path]:
        """Files and whole folders that hold nothing hidden, and together make up all that is visible.

        A file that appears later, directly in a folder on the way to a hidden path, is not among them.
        """
        on_the_way = {folder for path, visible in self.borders.items() if not visible for folder in path.parents}
        pending = [path for path, visible in self.borders.items() if visible]
        while pending:
            if (path := pending.pop()) not in on_the_way:
                yield path
                continue
            with os.scandir(path) as entries:
                inside = [Path(entry.path) for entry in entries if not entry.is_symlink()]
            pending += [each for each in inside if each not in self.borders]


def _follow(path: Path, links: dict[Path, str]) -> Path:
    """The real path. Adds each symbolic link on the way to `links`."""
    here = Path("/")
    for part in path.parts[1:]:
        here = here.parent if part == ".." else here / part
        if here.is_symlink():
            links[here] = os.readlink(here)
            here = _follow(here.parent / links[here], links)
    return here
