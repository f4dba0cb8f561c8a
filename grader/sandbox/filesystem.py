"""Builds the box's root: a few read-only host folders, a few devices, and one size-limited scratch folder."""

import os
import re
import resource
from pathlib import Path

from grader.sandbox.linux import call
from grader.sandbox.policy import Policy
from grader.sandbox.view import Visible

SCRATCH = Path("/scratch")
SCRATCH_FOLDERS = ("home", "tmp", "shm", "work")
BASIC_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
MAX_SCRATCH_FILES = 100_000
_STAGE = Path("/tmp")
_RDONLY, _NOSUID, _NODEV, _NOEXEC, _REMOUNT, _BIND, _REC, _PRIVATE = 1, 2, 4, 8, 32, 4096, 1 << 14, 1 << 18
_DETACH = 2
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}


def enter_new_root(policy: Policy, uid: int, gid: int) -> None:
    """Needs fresh mount and PID namespaces, and privilege in them."""
    _mount(None, Path("/"), None, _REC | _PRIVATE)
    view = Visible(policy.readable, policy.hidden)
    folders = [path for path, visible in view.borders.items() if visible]
    devices = [Path(name) for name in (*BASIC_DEVICES, *policy.devices) if os.path.exists(name)]
    # Staging the root on /tmp hides whatever lies there, so hold every source open first.
    resource.setrlimit(resource.RLIMIT_NOFILE, (most := resource.getrlimit(resource.RLIMIT_NOFILE)[1], most))
    sources = {path: os.open(path, os.O_PATH) for path in (*folders, *devices)}
    _mount("tmpfs", _STAGE, "tmpfs", _NOSUID | _NODEV, "size=1m,mode=755")
    _add_scratch(policy.scratch_bytes, uid, gid)
    for path in (*view.borders, *devices):
        if path in sources:
            _bind(Path(f"/proc/self/fd/{sources[path]}"), _staged(path))
            os.close(sources[path])
        else:
            _cover(_staged(path))
    streams = {Path(f"/dev/std{name}"): f"/proc/self/fd/{fd}" for fd, name in enumerate(("in", "out", "err"))}
    for link, target in {**view.links, **streams, Path("/dev/fd"): "/proc/self/fd"}.items():
        _staged(link).parent.mkdir(parents=True, exist_ok=True)
        _staged(link).symlink_to(target)
    _make_read_only([_staged(folder) for folder in folders])
    (_STAGE / "proc").mkdir()
    _mount("proc", _STAGE / "proc", "proc", _NOSUID | _NODEV | _NOEXEC)  # CUDA writes its threads' names there
    os.chdir(_STAGE)
    call("syscall", _PIVOT_ROOT[os.uname().machine], ".", ".")
    call("umount2", ".", _DETACH)
    os.chdir("/")
    _mount(None, Path("/"), None, _REMOUNT | _BIND | _RDONLY | _NOSUID | _NODEV)


def _staged(path: Path) -> Path:
    return _STAGE / path.relative_to("/")


def _mount(source: str | None, target: Path, kind: str | None, flags: int, options: str | None = None) -> None:
    call("mount", source, str(target), kind, flags, options)


def _bind(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
    elif not target.exists():
        target.touch()
    _mount(str(source), target, None, _BIND | _REC)


def _cover(target: Path) -> None:
    """A folder looks empty afterwards. A file becomes a device, which cannot be opened once it is read-only."""
    if target.is_dir():
        _mount("tmpfs", target, "tmpfs", _NOSUID | _NODEV, "size=64k,mode=755")
    else:
        _mount(os.devnull, target, None, _BIND)


def _add_scratch(size: int, uid: int, gid: int) -> None:
    scratch = _staged(SCRATCH)
    scratch.mkdir()
    _mount("tmpfs", scratch, "tmpfs", _NOSUID | _NODEV, f"size={size},nr_inodes={MAX_SCRATCH_FILES},mode=755")
    make_scratch_folders(scratch, uid, gid)
    _bind(scratch / "tmp", _STAGE / "tmp")
    _bind(scratch / "shm", _STAGE / "dev/shm")


def make_scratch_folders(scratch: Path, uid: int, gid: int) -> None:
    for folder in (scratch, *(scratch / name for name in SCRATCH_FOLDERS)):
        folder.mkdir(exist_ok=True)
        os.chown(folder, uid, gid)


def _make_read_only(folders: list[Path]) -> None:
    """A remount covers one mount alone, and must repeat the flags that a user namespace has locked."""
    wanted = set(folders)
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        name = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), line.split()[4])
        point = Path(os.fsdecode(name))
        if not wanted.isdisjoint((point, *point.parents)) and os.path.exists(point):
            locked = os.statvfs(point).f_flag & _NOEXEC
            _mount(None, point, None, _REMOUNT | _BIND | _RDONLY | _NOSUID | _NODEV | locked)
