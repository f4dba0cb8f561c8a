"""What is kept between gradings: builds' products, and the compile caches that players leave in their home folders.

Both hold code that will run, and whatever a submission chose to leave. So the owner of each is one named user or one
exact submission, and only that owner's sandbox ever unpacks it.
"""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import orjson

from grader.core.files import MIB, write_atomically
from grader.core.problem import Limits
from grader.errors import DiskError, UsageError
from grader.host import paths

MAX_BYTES, MAX_TOTAL_BYTES = 256 * MIB, 2048 * MIB
EMPTY_ARCHIVE_BYTES = 10240


@dataclass(frozen=True)
class CacheFile:
    """An entry that is too large, or cannot be read or written, only costs a rebuild."""

    path: Path

    def read(self, most_bytes: int = MAX_BYTES) -> bytes:
        with contextlib.suppress(OSError):
            if self.path.stat().st_size <= most_bytes:
                os.utime(self.path)  # those that have gone unused the longest are removed first
                return self.path.read_bytes()
        return b""

    def write(self, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            return
        with contextlib.suppress(OSError, DiskError, UsageError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.path, data)
            total = 0
            for each in sorted(self.path.parent.glob("v1-*"), key=lambda each: -each.stat().st_mtime):
                total += each.stat().st_size
                if total > MAX_TOTAL_BYTES:
                    each.unlink()


def home_file(user: str | None, sha256: str, device: str) -> CacheFile:
    owner = f"user {user}" if user else f"submission {sha256}"
    return CacheFile(paths.cache_folder() / f"v1-{hashlib.sha256(f'{device} {owner}'.encode()).hexdigest()}.tar")


def product_file(facts: list[str | None]) -> CacheFile:
    return CacheFile(paths.cache_folder() / f"v1-{hashlib.sha256(orjson.dumps(facts)).hexdigest()}.build")


def most_home_bytes(limits: Limits, memory_mib: int | None) -> int:
    """A saved home folder is held in the player's memory, and is unpacked into its scratch space."""
    return min(MAX_BYTES, limits.scratch_mib * MIB // 8, (memory_mib or limits.memory_mib) * MIB // 8)
