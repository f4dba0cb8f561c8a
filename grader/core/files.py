"""Bounded reads and atomic writes, whose errors name the file and the cause."""

import codecs
import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path

from grader.core.text import one_line
from grader.errors import DiskError, UsageError

StrPath = str | os.PathLike[str]
MIB = 1 << 20
_RECOGNISED_BYTES = 64 * MIB
_DISK_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_NONBLOCK = getattr(os, "O_NONBLOCK", 0)  # Windows has neither the flag nor pipes among its files


class TooLarge(UsageError):
    """A file is over its limit."""


@contextlib.contextmanager
def explained(action: str, path: StrPath) -> Iterator[None]:
    """Turn the system's refusal into "Cannot ACTION PATH: why."."""
    try:
        yield
    except (OSError, ValueError) as error:  # ValueError: a NUL in the path
        why = getattr(error, "strerror", None) or str(error)
        kind = DiskError if getattr(error, "errno", None) in _DISK_FAILURES else UsageError
        raise kind(f"Cannot {action} {one_line(os.fspath(path))}: {why[:1].lower()}{why[1:]}.") from None


def read_file(path: StrPath, what: str, limit: int) -> bytes:
    """The bytes of a regular file. A pipe or a device is never opened, so nothing can block or go on for ever."""
    with explained(f"read the {what}", path):
        status = os.stat(path)
        _require_regular(status)
        if status.st_size <= limit:
            with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _NONBLOCK)) as file:
                data = file.read(status.st_size + 1)
                if len(data) > status.st_size:
                    data += file.read(limit + 1 - len(data))
            if len(data) <= limit:
                return data
    raise TooLarge(f"The {what} {one_line(os.fspath(path))} is over the limit of {limit / MIB:g} MiB.")


def shipped_text(name: str) -> str:
    """One of the grader's own files, by its path in the package. Code for the sandbox is read, never imported."""
    return resources.files("grader").joinpath(name).read_text(encoding="utf-8")


def without_bom(data: bytes) -> bytes:
    """The UTF-8 form of a file that an editor or a shell saved again."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def check_writable(path: StrPath, what: str = "record") -> None:
    """Raise now if `write_atomically` would fail later, and leave nothing behind."""
    with explained(f"write the {what} to", path), _draft(_target(path), b"\n", 0o600):
        pass


def check_replaceable(path: StrPath, what: str, is_earlier: Callable[[bytes], object], earlier: str) -> None:
    """Like `check_writable`, for a path that a user named: it must be free, empty, or hold an `earlier` output."""
    check_writable(path, what)
    with explained(f"write the {what} to", path), contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        if (start := file.read(min(os.stat(path).st_size, _RECOGNISED_BYTES))) and not is_earlier(start):
            raise ValueError(f"it exists, and is not {earlier}. Choose another name, or remove it")


def write_atomically(path: StrPath, data: bytes, what: str = "record") -> None:
    """Afterwards `path` holds all of `data`, or else what it held before. It never replaces a private key."""
    with explained(f"write the {what} to", path):
        target = _target(path)
        with _draft(target, data, 0o666) as draft:
            draft.replace(target)
        _sync(target.parent)


def write_new(path: Path, data: bytes, mode: int) -> bool:
    """Make `path` appear whole, unless it exists. Of several racing callers, just one is told True."""
    with _draft(path, data, mode) as draft:
        try:
            os.link(draft, path)
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
            import fcntl  # not on Windows, where the rest of this module is used

            with _open_folder(path.parent) as folder:  # on a file system without hard links, take turns
                fcntl.flock(folder, fcntl.LOCK_EX)
                if os.path.lexists(path):
                    return False
                draft.rename(path)
    _sync(path.parent)
    return True


def _require_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise ValueError(f"it is {kind}, not a regular file")


def _target(path: StrPath) -> Path:
    if not os.fspath(path) or os.fspath(path).endswith("/"):
        raise ValueError("that is not the name of a file")
    target = Path(os.path.realpath(path))
    with contextlib.suppress(FileNotFoundError):
        _require_regular(os.stat(path))
        with open(target, "r+b") as file:
            if b"PRIVATE KEY-----" in file.readline(100):
                raise ValueError("it holds a private key")
    if not target.parent.exists():
        raise ValueError("its folder does not exist")
    return target


@contextlib.contextmanager
def _draft(target: Path, data: bytes, mode: int) -> Iterator[Path]:
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def _open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(folder: Path) -> None:
    with contextlib.suppress(OSError), _open_folder(folder) as descriptor:  # the file is in place either way
        os.fsync(descriptor)
