"""Turns an exception into bounded plain text that shows the submission's own frames and none of ours."""

import errno
import traceback
from pathlib import Path

from grader.core.text import valid
from grader.errors import is_out_of_gpu_memory
from grader.player.loading import Complaint, Loaded

MAX_CHARACTERS = 8000
_OURS = (f"{Path(__file__).parent.parent}/", "<frozen importlib", "<driver>")
_OUT_OF_HOST_MEMORY = ("can't allocate memory", "std::bad_alloc")


def describe(error: BaseException, loaded: Loaded | None) -> dict[str, str]:
    if isinstance(error, Complaint):
        return {"cause": error.cause, "text": str(error)}
    report = traceback.TracebackException.from_exception(error)
    if loaded:
        _drop_our_frames(report)
    text = "".join(report.format()).rstrip()
    if loaded:
        text = text.replace(f"{loaded.root}/submission.py", loaded.name)
        text = text.replace(f"{loaded.root}/submission/", f"{loaded.name}/").replace(f"{loaded.root}/", "")
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n[...]\n{text[-MAX_CHARACTERS // 2 :]}"
    summary = "".join(report.format_exception_only()).strip()
    if isinstance(error, NotImplementedError) and not report.stack:
        return {"cause": "unsupported", "text": valid(summary.partition(": ")[2])}
    return {"cause": _cause(error, summary), "text": valid(text)}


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
