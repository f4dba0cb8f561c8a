"""Landlock: a list of the paths that a process may use, which needs no privilege."""

import errno
import os
import stat
import struct
from collections.abc import Iterable
from pathlib import Path

from grader.sandbox import linux
from grader.sandbox.view import Visible

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _IOCTL = 1 << 13, 1 << 14, 1 << 15
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_EVERYTHING = (1 << 16) - 1
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2

ALLOWS_MOVING, GUARDS_TRUNCATION, GUARDS_TCP, GUARDS_SIGNALS = 2, 3, 4, 6
"""The first ABI version that does."""
NO_MOVING = "before Linux 5.19, Landlock forbids moving a file to another folder, which compilers do"


def abi() -> int:
    """Raises OSError where the kernel has no Landlock."""
    try:
        return linux.call("syscall", _CREATE, None, 0, 1)
    except OSError as error:
        raise OSError(error.errno, f"the kernel does not offer Landlock ({os.strerror(error.errno or 0)})") from None


def restrict(view: Visible, writable: Iterable[str], *, has_guests: bool = False) -> None:
    """Allow those paths alone, and no TCP, signals or abstract sockets beyond this process and its children.

    Python must list a folder to import from it, and that right passes down. So the names in a hidden folder show,
    though no file in it can be opened. A box that `has_guests` has namespaces, and signals and listings are left to
    those, so that it can list the folder of files that it was given one by one.
    """
    version = abi()
    rules = [(str(path), _READ_DIR) for path, visible in view.borders.items() if visible and path.is_dir()]
    rules += [(str(path), _EXECUTE | _READ_FILE) for path in view.pieces()]
    rules += [(path, _EVERYTHING) for path in writable]
    rules += [("/", _READ_DIR)] if has_guests else []
    scopes = _ABSTRACT_SOCKETS if has_guests else _ABSTRACT_SOCKETS | _SIGNALS
    _enforce(_known(version), rules, tcp=3 * (version >= GUARDS_TCP), scopes=scopes * (version >= GUARDS_SIGNALS))


def hide(secret: Path) -> None:
    """Allow the reading of every file but `secret`. Raises OSError, with the reason, where that cannot be done."""
    if (version := abi()) < ALLOWS_MOVING:
        raise OSError(errno.ENOSYS, NO_MOVING)
    handled = (_READ_FILE | _REFER) & _known(version)
    _enforce(handled, [(str(path), handled) for path in Visible(["/"], [str(secret)]).pieces()])


def _known(version: int) -> int:
    return (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1


def _enforce(handled: int, rules: list[tuple[str, int]], tcp: int = 0, scopes: int = 0) -> None:
    ruleset = linux.call("syscall", _CREATE, struct.pack("QQQ", handled, tcp, scopes), 24, 0)
    try:
        for path, rights in rules:
            try:
                fd = os.open(path, os.O_PATH)
            except OSError:
                continue
            mask = handled if stat.S_ISDIR(os.fstat(fd).st_mode) else handled & _ON_FILES
            linux.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & mask, fd), 0)
            os.close(fd)
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
        linux.call("syscall", _RESTRICT, ruleset, 0)
    finally:
        os.close(ruleset)
