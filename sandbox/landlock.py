"""Landlock: a list of the paths that a process may use, which needs no privilege."""

import os
import stat
import struct
from collections.abc import Iterable
from pathlib import Path

from sandbox import linux

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE, _IOCTL = 1 << 13, 1 << 14, 1 << 15
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_EVERYTHING = (1 << 16) - 1

GUARDS_TRUNCATION, GUARDS_TCP, GUARDS_SIGNALS = 3, 4, 6
"""The first ABI version that does."""


def abi() -> int:
    """Raises OSError where the kernel has no Landlock."""
    return linux.call("syscall", _CREATE, None, 0, 1)


def restrict(readable: Iterable[str], writable: Iterable[str]) -> None:
    """Allow those paths alone, and no TCP, signals or abstract sockets beyond this process and its children."""
    version = abi()
    rules = [(path, _EXECUTE | _READ_FILE | _READ_DIR) for path in readable]
    rules += [(path, _EVERYTHING) for path in writable]
    _enforce(_known(version), rules, tcp=3 * (version >= GUARDS_TCP), scopes=3 * (version >= GUARDS_SIGNALS))


def hide(secret: Path) -> None:
    """Allow the reading of every file but `secret`.

    Landlock can only allow, so this lists whatever lies beside each folder on the way to it. A file made later
    directly in one of those folders is unreadable too.
    """
    secret = secret.resolve()
    handled = (_READ_FILE | _REFER) & _known(abi())
    beside = [
        entry.path
        for step in (secret, *secret.parents[:-1])
        for entry in os.scandir(step.parent)
        if entry.name != step.name and not entry.is_symlink()
    ]
    _enforce(handled, [(path, handled) for path in beside])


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
