"""The player's private folders: the submission's files, the compile cache, and settings that compilers read."""

import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.player import repairs
from grader.wire import archive

_LINE_BUFFERED = 1
interpreted = threading.Event()
"""Set once Triton's interpreter has run a kernel."""


@dataclass(frozen=True)
class Files:
    """Descriptors of the archives that the clerk hands to the player."""

    submission: int
    cache: int


def prepare(*, interpret_triton: bool) -> None:
    """The process was forked from one with other folders, which Python still remembers."""
    tempfile.tempdir = None
    sys.argv = ["submission.py"]
    sys.path[:] = [os.getcwd(), *(entry for entry in sys.path if os.access(entry, os.R_OK))]
    sys.path_importer_cache.clear()
    libc = ctypes.CDLL(None)
    libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _LINE_BUFFERED, 0)  # we end by being killed
    sys.stdout, sys.stderr = (open(fd, "w", 1, errors="backslashreplace", closefd=False) for fd in (1, 2))  # noqa: SIM115
    faulthandler.enable(2)
    faulthandler.register(signal.SIGURG, 2)  # the referee sends this when time is up; other programs ignore it
    os.environ.update(MODULAR_TELEMETRY_ENABLED="false", MODULAR_CRASH_REPORTING_ENABLED="false")
    os.environ.update(TRITON_HOME=str(Path.home()), TORCHINDUCTOR_CACHE_DIR=f"{Path.home()}/.cache/inductor")
    try:
        tempfile.TemporaryFile(dir="/dev/shm").close()
    except OSError:  # without a mount namespace there is no private /dev/shm, which process pools need
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if interpret_triton:
        os.environ["TRITON_INTERPRET"] = "1"
        repairs.after_import("triton.runtime.interpreter", _notice_launches)
    repairs.install(interpret_triton=interpret_triton)


def _notice_launches(interpreter: Any) -> None:
    """That module is imported as soon as a kernel is defined, as some of torch's own are."""
    launch = interpreter.GridExecutor.__call__

    def noticed(*args: Any, **kwargs: Any) -> Any:
        interpreted.set()
        return launch(*args, **kwargs)

    interpreter.GridExecutor.__call__ = noticed


def unpack(files: Files) -> None:
    archive.extract(files.submission, Path.cwd())
    os.close(files.submission)
    with contextlib.suppress(Exception):  # a spoilt cache only costs a rebuild
        archive.extract(files.cache, Path.home())


def save_cache(files: Files, most_bytes: int) -> None:
    archive.write_folder(files.cache, Path.home(), most_bytes)
