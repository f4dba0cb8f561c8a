"""`grade doctor` runs this in the sandbox, against a file, a listener and a process that it made for the purpose."""

import ctypes
import os
import shlex
import socket
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path


def _filtered_call() -> None:
    if ctypes.CDLL(None).unshare(0) != 0:  # with no flags it does nothing, and only a filter makes it fail
        raise OSError


def try_to_get_out(file: str, port: int, pid: int, answers: list[str]) -> None:
    """Prints a line for each attempt that got through. `answers` are files of problems."""
    attempts: list[tuple[str, Callable[[], object]]] = [
        ("files", Path(file).read_bytes),
        ("network", lambda: socket.create_connection(("127.0.0.1", port), 2).close()),
        ("processes", lambda: os.kill(pid, 0)),
        ("system calls", _filtered_call),
        *(("answers", Path(each).read_bytes) for each in answers),
    ]
    for name, attempt in attempts:
        try:
            attempt()
        except OSError:
            continue
        print(f"open: {name}")


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit code {done.returncode}"]
        raise OSError(next((line for line in lines if "error" in line), lines[0]))


def _compile(variable: str, default: str, name: str, header: str) -> None:
    Path(name).write_text(f"#include <{header}>\nint answer(void) {{ return 42; }}\n")
    headers = sysconfig.get_path("include")
    compiler = shlex.split(os.environ.get(variable) or default)
    _run(*compiler, "-shared", "-fPIC", f"-I{headers}", name, "-o", f"{name}.so")
    ctypes.CDLL(f"./{name}.so")


def _move_a_file() -> None:
    """As Triton does with each file of its cache."""
    os.replace(tempfile.mkstemp()[1], Path.home() / "moved")


def try_to_work(nvcc: str | None) -> None:
    """Prints a line, with the cause, for each thing that honest submissions do and that fails here."""
    attempts: dict[str, Callable[[], None]] = {
        "cc": partial(_compile, "CC", "cc", "probe.c", "Python.h"),
        "c++": partial(_compile, "CXX", "c++", "probe.cpp", "new"),
        "moving files": _move_a_file,
    }
    if nvcc:
        attempts["nvcc"] = partial(_run, nvcc, "--version")
    for name, attempt in attempts.items():
        try:
            attempt()
        except (OSError, ValueError) as error:
            print(f"broken: {name}: {error}")
