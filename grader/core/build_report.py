"""The outcome of `grade build`, which is also its `--json` object."""

from dataclasses import dataclass

from grader.core.findings import Kernel
from grader.core.result import BuildInfo, SubmissionInfo, Verdict


@dataclass(frozen=True, kw_only=True)
class BuildReport:
    built: bool
    verdict: Verdict | None
    """None if it built: nothing was run, so nothing is accepted."""
    message: str
    notes: tuple[str, ...]
    kernels: tuple[Kernel, ...]
    warnings: str
    """Like the kernels, these are the sandbox's word."""
    log: str
    submission: SubmissionInfo
    problem: str
    build: BuildInfo | None
    out: str | None
    """The folder that was written."""
