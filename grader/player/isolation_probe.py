"""`grade doctor` runs this in the sandbox, against a file, a listener and a process that it made for the purpose."""

import ctypes
import os
import socket
from collections.abc import Callable
from pathlib import Path


def _filtered_call() -> None:
    if ctypes.CDLL(None).unshare(0) != 0:  # with no flags it does nothing, and only a filter makes it fail
        raise OSError


def try_to_get_out(file: str, port: int, pid: int) -> None:
    """Prints a line for each attempt that got through."""
    attempts: dict[str, Callable[[], object]] = {
        "files": Path(file).read_bytes,
        "network": lambda: socket.create_connection(("127.0.0.1", port), 2).close(),
        "processes": lambda: os.kill(pid, 0),
        "system calls": _filtered_call,
    }
    for name, attempt in attempts.items():
        try:
            attempt()
        except OSError:
            continue
        print(f"open: {name}")
