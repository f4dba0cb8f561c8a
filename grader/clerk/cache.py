"""Compile caches between gradings. Each is one opaque file that only its owner's sandbox ever opens.

A cache holds code that will run, and whatever a submission chose to leave. So its owner is one named user or,
without a name, one exact submission.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from grader.core.files import MIB, write_atomically
from grader.errors import UsageError
from grader.host import paths

MAX_BYTES, MAX_TOTAL_BYTES = 256 * MIB, 2048 * MIB
_EMPTY_ARCHIVE_BYTES = 10240


def path_for(user: str | None, sha256: str, device: str) -> Path:
    owner = f"user {user}" if user else f"submission {sha256}"
    return paths.cache_folder() / f"v1-{hashlib.sha256(f'{device} {owner}'.encode()).hexdigest()}.tar"


def load(path: Path, fd: int, most_bytes: int) -> None:
    """It is unpacked into the scratch space, so a large one is left out."""
    with contextlib.suppress(OSError):
        if path.stat().st_size <= most_bytes:
            os.write(fd, path.read_bytes())


def store(path: Path, fd: int) -> None:
    """A cache that is too large, or cannot be written, only costs a rebuild."""
    size = os.fstat(fd).st_size
    if not _EMPTY_ARCHIVE_BYTES < size <= MAX_BYTES:
        return
    with contextlib.suppress(OSError, UsageError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, os.pread(fd, size, 0))
        total = 0
        for each in sorted(path.parent.glob("v1-*.tar"), key=lambda each: -each.stat().st_mtime):
            total += each.stat().st_size
            if total > MAX_TOTAL_BYTES:
                each.unlink()
