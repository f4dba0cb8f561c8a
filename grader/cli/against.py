"""`compare --against`: holds a kernel to the times in an earlier record."""

import math

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Result
from grader.core.text import one_line
from grader.errors import UsageError, VerificationError
from grader.report.changes import Change, changes, clock_of, why_incomparable

SLOWER_BY = 0.02


def allowance(record: str | None, slower_by: float | None, gradings: int) -> float:
    if record is None and slower_by is not None:
        raise UsageError("--slower-by needs --against.")
    if record is not None and gradings != 1:
        raise UsageError("--against takes one submission, and one value for each --define.")
    if slower_by is not None and not 0 <= slower_by < math.inf:
        raise UsageError(f"--slower-by must be a share from 0 up, such as {SLOWER_BY}, not {slower_by}.")
    return SLOWER_BY if slower_by is None else slower_by


def read(path: str, key: str | None, problem: Problem, options: Options) -> Result:
    """The key that signs now must have signed it. Every refusal is bad usage, so that 1 means slower or wrong."""
    from grader.host import devices, paths
    from grader.records.keys import public_path
    from grader.records.record import verify_record

    gpu = devices.choose(options.device)
    try:
        record = verify_record(path, public_path(key or paths.personal_key()))
    except VerificationError as error:
        raise UsageError(
            f"Cannot compare against {one_line(path)}: {error} --key names the key that signed it."
        ) from None
    if why := why_incomparable(record, problem.sha256, gpu.name if gpu else "cpu", gpu.uuid if gpu else None):
        raise UsageError(f"Cannot compare against {one_line(path)}: {why}.")
    return record


def changes_since(record: Result, now: Result) -> list[Change]:
    """There are none if the kernel is no longer accepted."""
    if now.accepted and clock_of(record) != clock_of(now):
        raise UsageError(f"The record is of another clock ({clock_of(record)}) than this grading ({clock_of(now)}).")
    if not (found := changes(record, now)) and now.accepted:
        raise UsageError("The record has a time for none of the cases that were timed now.")
    return found


def conclusion(slower: list[str], allowed: float, now: Result) -> str:
    beyond = f"than the record, by more than both the intervals and {allowed * 100:g}%"
    verdict = f"Slower {beyond}: {', '.join(slower)}." if slower else f"No case is slower {beyond}."
    return f"\n{one_line(verdict)}\nRecord: {one_line(now.record or '')}"
