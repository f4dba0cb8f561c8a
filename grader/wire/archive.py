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


@contextmanager
def _writing(fd: int) -> Iterator[tarfile.TarFile]:
    with open(fd, "wb", closefd=False) as file:
        file.seek(0)
        file.truncate()
        with tarfile.open(fileobj=file, mode="w") as tar:
            yield tar


def _add(tar: tarfile.TarFile, name: str, data: bytes, mode: int, nanoseconds: int) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(data), mode
    member.pax_headers = {"GRADER.mtime": str(nanoseconds)}  # ninja rebuilds unless times come back exactly
    tar.addfile(member, io.BytesIO(data))


def write_files(fd: int, files: Mapping[str, bytes]) -> None:
    """They are dated now, so that no cached build of other sources seems up to date."""
    with _writing(fd) as tar:
        for name, data in files.items():
            _add(tar, name, data, 0o755, time.time_ns())


def write_folder(fd: int, folder: Path) -> None:
    with _writing(fd) as tar:
        for path in folder.rglob("*"):
            if path.is_file():
                status = path.stat()
                _add(tar, str(path.relative_to(folder)), path.read_bytes(), status.st_mode, status.st_mtime_ns)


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
