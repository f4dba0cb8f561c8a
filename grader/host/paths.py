"""Where the grader keeps a user's files. `GRADER_HOME` moves them all."""

import functools
import os
import tempfile
from pathlib import Path

from grader.errors import UsageError


def home() -> Path | None:
    """None for a user with neither HOME nor an entry in the password file, as in many containers."""
    try:
        return Path.home()
    except RuntimeError:
        return None


def holds_home(folder: Path) -> bool:
    """Whether `folder` is the user's home or lies above it."""
    return (home() or Path("/")).resolve().is_relative_to(folder.resolve())


def _folder(variable: str, under_home: str) -> Path | None:
    base = os.environ.get(variable) or ((found := home()) and found / under_home)
    return Path(base).absolute() / "kernel-grader" if base else None


def _data_folder() -> Path | None:
    chosen = os.environ.get("GRADER_HOME")
    return Path(chosen).absolute() if chosen else _folder("XDG_DATA_HOME", ".local/share")


def has_data_folder() -> bool:
    return _data_folder() is not None


def data_folder() -> Path:
    if folder := _data_folder():
        return folder
    raise UsageError(
        "This user has no home folder to keep a key and records in. Set HOME or GRADER_HOME, "
        "or name the files with --key and --record."
    )


@functools.cache
def _passing_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="kernel-grader-")


def cache_folder() -> Path:
    """Without a home, the cache lasts as long as this process."""
    if os.environ.get("GRADER_HOME"):
        return data_folder() / "cache"
    return _folder("XDG_CACHE_HOME", ".cache") or Path(_passing_folder().name)


def personal_key() -> Path:
    return data_folder() / "key.pem"


def records_folder() -> Path:
    return data_folder() / "records"
