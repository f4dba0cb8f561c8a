"""Measures what a box uses. Runs in the warden."""

import contextlib
import os
import re
import stat
from pathlib import Path

from grader.sandbox.filesystem import MAX_SCRATCH_FILES
from grader.sandbox.processes import listing, read


def _kilobytes(text: bytes, *names: bytes) -> int:
    return sum(int(found[1]) << 10 for name in names if (found := re.search(rb"(?m)^%b:\s+(\d+)" % name, text)))


def _private_bytes(status: bytes) -> int:
    """gVisor gives only the whole resident size."""
    return _kilobytes(status, b"RssAnon" if b"RssAnon" in status else b"VmRSS", b"VmSwap")


def _unlinked_bytes(pids: list[int]) -> int:
    """Open files with no name, such as those of memfd_create, take memory without being mapped."""
    sizes = {}
    for path in (path for pid in pids for path in listing(f"/proc/{pid}/fd")):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sum(sizes.values())


def exceeds_memory(pids: list[int], limit: int) -> bool:
    """Mapped libraries do not count. Resident sizes are cheap to read, but count a forked page once a process."""
    unlinked = _unlinked_bytes(pids)
    tasks = {pid: _live_task(pid) for pid in pids}
    status = {pid: read(f"{task}/status") for pid, task in tasks.items()}
    if unlinked + sum(_private_bytes(text) + _kilobytes(text, b"RssShmem") for text in status.values()) <= limit:
        return False
    private = shared = 0
    for pid, task in tasks.items():
        shares = read(f"{task}/smaps_rollup")
        private += _kilobytes(shares, b"Pss_Anon", b"SwapPss") or _private_bytes(status[pid])
        shared += _kilobytes(shares, b"Pss_Shmem") if shares else _kilobytes(status[pid], b"RssShmem")
    return private + max(shared, unlinked) > limit


def _live_task(pid: int) -> str:
    """A process whose first thread has exited shows no memory under its own number."""
    tasks = listing(f"/proc/{pid}/task")
    return next((task for task in tasks if read(f"{task}/statm")[:2] not in (b"0 ", b"")), f"/proc/{pid}")


def tmpfs_is_full(fd: int) -> bool:
    status = os.fstatvfs(fd)
    return status.f_bavail == 0 or status.f_favail == 0


def free_bytes(place: int | Path) -> int:
    status = os.statvfs(place)
    return status.f_bavail * status.f_frsize


def folder_is_full(folder: Path, limit: int) -> bool:
    size = count = 0
    pending = [str(folder)]
    while pending and size < limit and count < MAX_SCRATCH_FILES:
        for path in listing(pending.pop()):
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                size, count = size + status.st_blocks * 512, count + 1
                if stat.S_ISDIR(status.st_mode):
                    if not os.access(path, os.R_OK | os.X_OK):
                        return True  # a folder that hides its size
                    pending.append(path)
    return size >= limit or count >= MAX_SCRATCH_FILES
