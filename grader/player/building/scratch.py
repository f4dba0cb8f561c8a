"""A sandbox's own files, and how a player hands them to the build sandbox."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from grader.core.building import BUILT, MAX_REQUEST_BYTES, SPARE

STAND_INS = ".light-"
"""How the folder of lighter headers is named. Another thread may have one at any time."""
_NINJA_STATE = (".ninja_log", ".ninja_deps")


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """A torch extension that is ready for ninja, with all the files that the player had made by then."""

    key: str
    folder: str
    scratch: str
    environment: dict[str, str]
    files: dict[str, bytes]
    links: dict[str, str]


class Scratch:
    """The folder above the home, temporary and working folders. Make this before the submission can change those."""

    def __init__(self, work: Path) -> None:
        self.top = work.parent
        self._folders = (work, Path.home(), Path(os.environ["TMPDIR"]))
        self._has_own_tmp = os.path.isdir("/tmp") and os.path.samefile("/tmp", self._folders[2])
        # Every sandbox starts with these: the submission, and the mount points of what it may read under /tmp.
        staged = (path for path in self.files() if not path.is_relative_to(self._folders[1]))
        self._staged = {path: path.lstat().st_mtime_ns for path in staged}

    def own(self, path: Path) -> Path | None:
        """The name that `files` has for this path, or None if it is one of the host's."""
        path = Path(os.path.abspath(path))
        if self._has_own_tmp and path.is_relative_to("/tmp"):
            own = self._folders[2] / path.relative_to("/tmp")
            is_mounted = os.path.exists(path) and not (os.path.exists(own) and path.samefile(own))
            return None if is_mounted else own
        return path if path.is_relative_to(self.top) else None

    def files(self) -> Iterator[Path]:
        for top in self._folders:
            for folder, folders, names in os.walk(top):
                links = [name for name in folders if Path(folder, name).is_symlink()]
                kept = (name for name in folders if name not in (BUILT, SPARE, "__pycache__"))
                folders[:] = [name for name in kept if not name.startswith(STAND_INS)]
                yield from (Path(folder, name) for name in (*names, *links) if name not in _NINJA_STATE)

    def request(self, key: str, folder: Path) -> bytes | None:
        """None if there is too much to send. The build sandbox has the submission's own files already."""
        made = [path for path in self.files() if self._staged.get(path) != path.lstat().st_mtime_ns]
        if not self.own(folder) or sum(path.lstat().st_size + 512 for path in made) > MAX_REQUEST_BYTES // 2:
            return None
        request = Request(
            key=key,
            folder=str(folder),
            scratch=str(self.top),
            environment=dict(os.environ),
            files={str(path): path.read_bytes() for path in made if path.is_file() and not path.is_symlink()},
            links={str(path): os.readlink(path) for path in made if path.is_symlink()},
        )
        return msgspec.msgpack.encode(request)

    def restore(self, data: bytes) -> tuple[str, Path]:
        """Lay out a request as the player had it. Returns its key, and the folder in which ninja is to run."""
        request = msgspec.msgpack.decode(data, type=Request)

        def moved(text: str) -> str:
            """Where the host has no namespaces, each sandbox has its scratch folder at another path."""
            return text.replace(request.scratch, str(self.top))

        for name in (*request.files, *request.links):
            path = Path(moved(name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if name in request.links:
                path.symlink_to(moved(request.links[name]))
            else:
                path.write_bytes(request.files[name].replace(request.scratch.encode(), bytes(self.top)))
                path.chmod(0o755)
        os.environ.update({name: moved(value) for name, value in request.environment.items()})
        return request.key, Path(moved(request.folder))
