"""Where the grader keeps a user's files. `GRADER_HOME` moves them all."""

import os
from pathlib import Path


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute() / "kernel-grader"


def data_folder() -> Path:
    home = os.environ.get("GRADER_HOME")
    return Path(home).absolute() if home else _folder("XDG_DATA_HOME", ".local/share")


def cache_folder() -> Path:
    return data_folder() / "cache" if os.environ.get("GRADER_HOME") else _folder("XDG_CACHE_HOME", ".cache")


def personal_key() -> Path:
    return data_folder() / "key.pem"


def records_folder() -> Path:
    return data_folder() / "records"
