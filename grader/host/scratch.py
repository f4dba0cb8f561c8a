"""Temporary folders that a kill does not leave for good: each is locked while in use, and the next one sweeps."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "kernel-grader-scratch-"


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """It takes the name that a sweep looks for only once it is locked, and never on a file system without locks."""
    for left in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _locked(left):
            shutil.rmtree(left, ignore_errors=True)
    with contextlib.ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="grader-"))
        with contextlib.suppress(OSError):
            stack.enter_context(_locked(folder))
            folder = folder.rename(folder.with_name(_PREFIX + os.urandom(6).hex()))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield str(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises `OSError` unless it is a real folder of this user's that nobody holds."""
    import fcntl  # not on Windows, where this module is only imported

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(descriptor).st_uid != os.geteuid():
            raise PermissionError
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
