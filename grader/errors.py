"""The errors that callers see. Each message is one or two plain sentences, fit to show to a user."""

from typing import Any


class GraderError(Exception):
    """Base of every error that the grader raises on purpose."""


class UsageError(GraderError):
    """The request cannot be graded as it stands: a bad file, name or option. The command line exits with 2."""


class DiskError(GraderError):
    """A disk is full or failing, or a record could not be written after its grading. The command line exits with 3."""

    result: Any = None
    """The `Result` of the grading whose record is lost, if it had been finished."""


class ProblemError(GraderError):
    """The problem is faulty. The message names the place. The command line exits with 3."""


class VerificationError(GraderError):
    """A record is malformed, altered, signed by another key, or about another submission."""


class Cancelled(GraderError):
    """The caller cancelled the grading. No record was written."""


def how_to_install(extra: str) -> str:
    return f"In the grader's checkout, run: pip install -e '.[{extra}]'"


def is_out_of_gpu_memory(message: str) -> bool:
    """Torch, the driver and each library have an exception of their own for it, so only the words tell."""
    return any(words in message[:500] for words in ("out of memory", "OUT_OF_MEMORY", "ALLOC_FAILED"))
