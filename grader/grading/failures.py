"""The one table of failures: which verdict each gets, how often its job is tried, and when the device is checked."""

from dataclasses import dataclass

from grader.core.result import Verdict
from grader.errors import GraderError, ProblemError, UsageError

MAX_TRIES = 3
MAX_LOSSES = 5
"""After this many workers have died holding a job, it is taken to be the cause."""


@dataclass(frozen=True)
class Remedy:
    verdict: Verdict
    tries: int = 1
    checks_device: bool = False
    """Before the job is tried again, or gets the verdict. A lost GPU or a full disk would fail every job in turn."""


_REMEDIES: dict[type[Exception] | Verdict, Remedy] = {
    UsageError: Remedy(Verdict.PROBLEM_ERROR, checks_device=True),  # No case matches, say. A lost GPU raises it too.
    ProblemError: Remedy(Verdict.PROBLEM_ERROR),
    Exception: Remedy(Verdict.GRADER_ERROR, MAX_TRIES, checks_device=True),
    Verdict.GRADER_ERROR: Remedy(Verdict.GRADER_ERROR, MAX_TRIES, checks_device=True),
}


def remedy_for(ending: Exception | Verdict) -> Remedy:
    """For what a grading raised or returned. A verdict that the table lacks is final."""
    if isinstance(ending, Verdict):
        return _REMEDIES.get(ending, Remedy(ending))
    return next(_REMEDIES[kind] for kind in type(ending).__mro__ if kind in _REMEDIES)


def message_of(error: Exception) -> str:
    return str(error) if isinstance(error, GraderError) else f"The grader failed: {error!r}."


def reason_to_give_up(faults: int, losses: int) -> str | None:
    """For a job that comes back from other workers. It is then a grader_error."""
    if losses >= MAX_LOSSES:
        return f"{losses} workers died while grading this job, so it was not tried again."
    return f"The grader failed {faults} times on this job, so it was not tried again." if faults >= MAX_TRIES else None
