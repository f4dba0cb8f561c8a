"""Writes a folder whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from grader.core.files import explained
from grader.errors import UsageError


@contextlib.contextmanager
def new_folder(out: Path, what: str) -> Iterator[None]:
    """`out` must be new or empty, and is so again if the block fails."""
    with explained(f"write the {what} to", out):
        if (existed := os.path.lexists(out)) and not (out.is_dir() and not any(out.iterdir())):
            raise UsageError(f"{out} already exists, and is not an empty folder. Choose another place.")
        out.mkdir(parents=True, exist_ok=True)
        try:
            yield
        except BaseException:
            shutil.rmtree(out, ignore_errors=True)
            if existed:
                out.mkdir(exist_ok=True)
            raise
