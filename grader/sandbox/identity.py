"""Who the box runs as, and the giving up of privilege."""

import contextlib
import ctypes
import os
import pwd
import stat
from collections.abc import Iterable
from pathlib import Path

from grader.sandbox import linux

_CAP_DAC_READ_SEARCH, _CAP_KILL, _CAPABILITY_V3, _NO_SETUID_FIXUP, _AMBIENT_RAISE = 2, 5, 0x20080522, 4, 2


def _mapped(kind: str) -> list[tuple[int, int]]:
    """The (first, count) ranges of ids that exist in this user namespace."""
    try:
        rows = [line.split() for line in Path(f"/proc/self/{kind}_map").read_text().splitlines()]
    except FileNotFoundError:
        return [(0, 2**32 - 1)]
    return [(int(row[0]), int(row[2])) for row in rows]


def unused_id() -> int | None:
    """For root, a user and group id that is this process's to hand out: process limits do not bind uid 0."""
    if os.geteuid() != 0:
        return None
    for candidate in ((1 << 30) + os.getpid(), 61184 + os.getpid() % 4336):  # the second fits a rootless container
        if all(any(0 <= candidate - first < count for first, count in _mapped(kind)) for kind in ("uid", "gid")):
            try:
                pwd.getpwuid(candidate)
            except KeyError:
                return candidate
    return None


def write_maps(pid: int, *, everyone: bool) -> None:
    """From outside, give the new user namespace of `pid` the same ids: all of them, or only our own."""
    if not everyone:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for kind, own in (("uid", os.geteuid()), ("gid", os.getegid())):
        ranges = _mapped(kind) if everyone else [(own, 1)]
        Path(f"/proc/{pid}/{kind}_map").write_text("".join(f"{first} {first} {count}\n" for first, count in ranges))


def closed_to_others(paths: Iterable[str]) -> bool:
    """Whether any of `paths` lies under a folder, such as root's home, that another user cannot enter."""
    folders = {folder for path in paths if os.path.exists(path) for folder in Path(path).resolve().parents}
    return any(not folder.stat().st_mode & stat.S_IXOTH for folder in folders)


def has_private_file(paths: Iterable[str]) -> bool:
    return any(os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IROTH for path in paths)


def drop_privilege(new_id: int | None, *, keep_reading: bool, keep_signalling: bool = False) -> None:
    """Become `new_id`, if given, and lose every capability for good.

    `keep_reading` keeps the one that passes read permissions, for root's own files. Landlock or a new root bounds it.
    `keep_signalling` keeps the one that signals another user's processes. A PID namespace bounds it.
    """
    linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
    kept = keep_reading << _CAP_DAC_READ_SEARCH | keep_signalling << _CAP_KILL
    for capability in range(64):
        if not kept >> capability & 1:
            with contextlib.suppress(OSError):  # without privilege there is nothing to drop
                linux.prctl(linux.PR_CAPBSET_DROP, capability)
    if kept:
        linux.prctl(linux.PR_SET_SECUREBITS, _NO_SETUID_FIXUP)
    if new_id is not None:
        os.setgroups([])
        os.setresgid(new_id, new_id, new_id)
        os.setresuid(new_id, new_id, new_id)
    linux.call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_V3, 0), (ctypes.c_uint32 * 6)(kept, kept, kept))
    if keep_reading:
        linux.prctl(linux.PR_CAP_AMBIENT, _AMBIENT_RAISE, _CAP_DAC_READ_SEARCH)


def can_keep_reading() -> bool:
    """Docker's root, for one, lacks the capability."""
    sets = (ctypes.c_uint32 * 6)()
    linux.call("capget", (ctypes.c_uint32 * 2)(_CAPABILITY_V3, 0), sets)
    return bool(sets[0] >> _CAP_DAC_READ_SEARCH & 1)
