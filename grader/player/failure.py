"""Turns an exception into bounded plain text that shows the submission's own frames and none of ours."""

import errno
import traceback
from pathlib import Path

from grader.core.text import valid
from grader.errors import is_out_of_gpu_memory
from grader.player.source import Complaint, Source

MAX_CHARACTERS = 8000
_OURS = (f"{Path(__file__).parent.parent}/", "<frozen importlib", "<driver>")
_OUT_OF_HOST_MEMORY = ("can't allocate memory", "std::bad_alloc")


def describe(error: BaseException, source: Source | None) -> dict[str, str]:
    if isinstance(error, Complaint):
        return {"cause": error.cause, "text": str(error)}
    report = traceback.TracebackException.from_exception(error)
    if source:
        _drop_our_frames(report)
    text = "".join(report.format()).rstrip()
    if source and (errors := compiler_errors(error)):
        own = [frame for frame in report.stack if frame.filename.startswith(str(source.root))]
        calls = "".join(f'\n  File "{frame.filename}", line {frame.lineno}, in {frame.name}' for frame in own)
        return {"cause": "build", "text": valid(source.with_own_names(errors + (calls and f"\n\nBuilt by:{calls}")))}
    if source:
        text = source.with_own_names(text)
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n[...]\n{text[-MAX_CHARACTERS // 2 :]}"
    summary = "".join(report.format_exception_only()).strip()
    if isinstance(error, NotImplementedError) and not report.stack:
        return {"cause": "error", "text": valid(summary.partition(": ")[2])}
    return {"cause": _cause(error, summary), "text": valid(text)}


def without_triton(error: BaseException, source: Source) -> str:
    """For a launch that failed. The errors quote the kernel, and the frames of Triton's compiler say nothing more."""
    report = traceback.TracebackException.from_exception(error)
    own = traceback.format_list([frame for frame in report.stack if frame.filename.startswith(str(source.root))])
    causes = [report]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    errors = "\n".join("".join(each.format_exception_only()).strip() for each in causes)
    return valid(source.with_own_names(f"{errors[:MAX_CHARACTERS]}\n\nLaunched by:\n{''.join(own).rstrip()}"))


def compiler_errors(error: BaseException) -> str | None:
    """The errors of the torch extension whose failed build this exception is, or was raised from."""
    return getattr(error, "compiler_errors", None) or getattr(error.__cause__, "compiler_errors", None)


def _drop_our_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
    for inner in filter(None, (report.__cause__, report.__context__)):
        _drop_our_frames(inner)


def _cause(error: BaseException, summary: str) -> str:
    on_host = isinstance(error, MemoryError) or any(words in summary[:300] for words in _OUT_OF_HOST_MEMORY)
    if on_host or is_out_of_gpu_memory(summary):
        return "memory"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG):
        return "scratch"
    return "error"
