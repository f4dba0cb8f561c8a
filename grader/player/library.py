"""The loader of the compiled languages: it makes a shared library look like a module that defines the entry."""

import contextlib
import ctypes
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from grader.core.building import CPU
from grader.core.languages import LIBRARY
from grader.player.building.compilers import LAST_ERROR
from grader.player.source import Complaint, Source

current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
"""The public call takes many microseconds, which a call that syncs with the host would pay for."""


def load_library(source: Source, name: str | None, _globals: dict[str, Any]) -> types.ModuleType:
    entry, on_gpu = source.plan.c_entry, source.plan.arch != CPU
    assert entry
    library = _open(source, on_gpu)
    try:
        function = library[entry.symbol]
    except AttributeError:
        raise Complaint(source.lacks_c_entry()) from None
    function.argtypes, function.restype = entry.argtypes, None
    report_cuda_errors = _cuda_error_reporter(library) if on_gpu else None

    def call(*args: Any, **kwargs: Any) -> None:
        function(*entry.values(args, kwargs, current_stream(0) if on_gpu else 0))
        if report_cuda_errors:
            report_cuda_errors()

    module = types.ModuleType("submission")
    setattr(module, name or entry.symbol, call)
    return module


def _open(source: Source, on_gpu: bool) -> ctypes.CDLL:
    if on_gpu:  # code that calls the driver then loads even if it was linked where there is none
        with contextlib.suppress(OSError):
            ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
    path = source.main if source.language is LIBRARY else source.built / LIBRARY.main
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        why = source.with_own_names(str(error).removeprefix(f"{path}: "))
        raise Complaint(f"{source.name} cannot be loaded: {why}") from None


def _cuda_error_reporter(library: ctypes.CDLL) -> Callable[[], None] | None:
    """A failed launch is only printed: one with an empty grid fails too, and the answer may still be right."""
    if not hasattr(library, LAST_ERROR):
        return None
    last_error, seen = library[LAST_ERROR], set()
    last_error.argtypes, last_error.restype = [], ctypes.c_char_p

    def report() -> None:
        if (error := last_error()) and error not in seen:
            seen.add(error)
            print(f"A CUDA call or kernel launch failed: {error.decode()}", file=sys.stderr)

    return report
