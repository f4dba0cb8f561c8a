"""Files in an anonymous tar archive: how a submission enters the sandbox, and a compile cache enters and leaves.

Only the player ever extracts one. To the clerk, a cache is opaque bytes.
"""

import io
import os
import tarfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_HEADER_BYTES = 2048


@contextmanager
def _writing(fd: int) -> Iterator[tarfile.TarFile]:
    with open(fd, "wb", closefd=False) as file:
        file.seek(0)
        file.truncate()
        with tarfile.open(fileobj=file, mode="w") as tar:
            yield tar


def _add(tar: tarfile.TarFile, name: str, content: BinaryIO, size: int, mode: int, nanoseconds: int) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = size, mode
    member.pax_headers = {"GRADER.mtime": str(nanoseconds)}  # ninja rebuilds unless times come back exactly
    tar.addfile(member, content)


def write_files(fd: int, files: Mapping[str, bytes]) -> None:
    """They are dated now, so that no cached build of other sources seems up to date."""
    with _writing(fd) as tar:
        for name, data in files.items():
            _add(tar, name, io.BytesIO(data), len(data), 0o755, time.time_ns())


def write_folder(fd: int, folder: Path, most_bytes: int) -> None:
    """A larger folder gives an empty archive, because an archive is held in memory."""
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    with _writing(fd) as tar:
        if sum(status.st_size + _HEADER_BYTES for status in files.values()) <= most_bytes:
            for path, status in files.items():
                with path.open("rb") as content:
                    name = str(path.relative_to(folder))
                    _add(tar, name, content, status.st_size, status.st_mode, status.st_mtime_ns)


def overwrite(fd: int, data: bytes) -> None:
    with open(fd, "wb", closefd=False) as file:
        file.seek(0)
        file.truncate()
        file.write(data)


def read(fd: int, most_bytes: int) -> bytes | None:
    """All that a sandbox left in an anonymous file, or None if that is too much."""
    size = os.fstat(fd).st_size
    return os.pread(fd, size, 0) if size <= most_bytes else None


def extract(fd: int, folder: Path) -> None:
    with open(fd, "rb", closefd=False) as file:
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                path, content = folder / member.name, tar.extractfile(member)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read() if content else b"")
                path.chmod(member.mode)
                os.utime(path, ns=(int(member.pax_headers["GRADER.mtime"]),) * 2)
