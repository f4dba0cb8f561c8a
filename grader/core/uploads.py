"""Turns an uploaded file or zip into a submission, in memory and within a limit, and back."""

import io
import stat
import zipfile
import zlib

from grader.core.files import MIB, TooLarge
from grader.core.submission import MAX_ENTRIES, Submission
from grader.core.text import one_line
from grader.errors import UsageError

_LITTER = frozenset({"__MACOSX", ".DS_Store", "Icon\r", "Thumbs.db", "desktop.ini", ".git", "__pycache__"})
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""zipfile unpacks the other methods a whole block at a time, however large that turns out."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError, OverflowError)


def over_limit(limit: int, what: str = "The upload") -> TooLarge:
    return TooLarge(f"{what} is over the limit of {limit / MIB:g} MiB.")


def read_upload(file_name: str, data: bytes, limit: int) -> Submission:
    name = one_line(file_name.replace("\\", "/").rpartition("/")[2])[-200:] or "submission.py"
    if len(data) > limit:
        raise over_limit(limit)
    if name.lower().endswith(".zip") or data.startswith(b"PK\x03\x04"):
        submission = Submission.from_folder(name, _without_top_folder(unzip(name, data, limit)))
    else:
        submission = Submission.from_bytes(data, name)
    if submission.main is None and not any(path.endswith("/__init__.py") for path in submission.files):
        raise UsageError(
            f"{name} holds several source files. Name the main one submission.py, submission.cu or the like."
        )
    if submission.flaw:
        raise UsageError(submission.flaw)
    return submission


def as_upload(submission: Submission) -> tuple[str, bytes]:
    """A file's name and bytes, which `read_upload` turns into the same submission."""
    if not submission.folder:
        return submission.name, next(iter(submission.files.values()))
    files = {f"submission/{path}": data for path, data in submission.files.items()}
    return f"{submission.name.removesuffix('.zip')}.zip", zipped(files)


def zipped(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return packed.getvalue()


def unzip(name: str, data: bytes, limit: int) -> dict[str, bytes]:
    try:
        return _unzip(data, limit)
    except _DAMAGE:
        raise UsageError(f"{name} is not a zip file that can be read: it is damaged or encrypted.") from None


def _unzip(data: bytes, limit: int) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [each for each in archive.infolist() if _is_wanted(each)]
        if len(members) > MAX_ENTRIES:
            raise TooLarge(f"The zip holds more than {MAX_ENTRIES} files.")
        if sum(each.file_size for each in members) > limit:
            raise over_limit(limit, "Unpacked, the zip")
        for each in members:
            if _path(each) in files:
                raise UsageError(f"The zip holds {one_line(each.filename[:200])} twice.")
            with archive.open(each) as member:
                files[_path(each)] = member.read(each.file_size + 1)  # Never more, whatever the stream would give.
    return files


def _path(member: zipfile.ZipInfo) -> str:
    return member.filename.replace("\\", "/").removeprefix("./")  # Some Windows tools write backslashes.


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    path, shown = _path(member), one_line(member.filename[:200])
    if path.startswith("/") or path[1:3] == ":/" or ".." in path.split("/"):
        raise UsageError(f"In the zip, {shown} leaves the folder.")
    if not path or path.endswith("/") or _LITTER.intersection(path.split("/")):
        return False
    if stat.S_ISLNK(member.external_attr >> 16):
        raise UsageError(f"In the zip, {shown} is a link. Put a copy in its place.")
    if member.compress_type not in _BOUNDED:
        raise UsageError(f"In the zip, {shown} is packed by an unusual method. Use the ordinary one, deflate.")
    return True


def _without_top_folder(files: dict[str, bytes]) -> dict[str, bytes]:
    """People zip either a folder or what is in it."""
    if len({path.partition("/")[0] for path in files}) == 1 and all("/" in path for path in files):
        return {path.partition("/")[2]: data for path, data in files.items()}
    return files
