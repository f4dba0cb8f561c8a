"""A sandboxed grader for GPU kernel competitions. The names below are the public API; all else may change.

They load on first use, so that the command line starts quickly. None of them imports torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from grader.version import __version__

if TYPE_CHECKING:
    from grader.batch.api import grade_batch
    from grader.batch.sample import Sample
    from grader.client.api import AsyncClient, Client
    from grader.core.options import Options
    from grader.core.problem import Problem
    from grader.core.result import CaseResult, Progress, Result, Verdict
    from grader.core.submission import Submission
    from grader.errors import Cancelled, DiskError, GraderError, ProblemError, UsageError, VerificationError
    from grader.formats.find import load_problem
    from grader.formats.functions.describe import make_problem
    from grader.grading.service import Grader
    from grader.grading.shortcuts import assert_accepted, grade
    from grader.records.record import verify_record

__all__ = [
    "AsyncClient",
    "Cancelled",
    "CaseResult",
    "Client",
    "DiskError",
    "Grader",
    "GraderError",
    "Options",
    "Problem",
    "ProblemError",
    "Progress",
    "Result",
    "Sample",
    "Submission",
    "UsageError",
    "Verdict",
    "VerificationError",
    "__version__",
    "assert_accepted",
    "grade",
    "grade_batch",
    "load_problem",
    "make_problem",
    "verify_record",
]

_HOMES = {
    "batch.api": "grade_batch",
    "batch.sample": "Sample",
    "client.api": "AsyncClient Client",
    "grading.shortcuts": "assert_accepted grade",
    "grading.service": "Grader",
    "core.options": "Options",
    "core.problem": "Problem",
    "core.result": "CaseResult Progress Result Verdict",
    "core.submission": "Submission",
    "errors": "Cancelled DiskError GraderError ProblemError UsageError VerificationError",
    "formats.find": "load_problem",
    "formats.functions.describe": "make_problem",
    "records.record": "verify_record",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"grader.{module}"), name)
    raise AttributeError(f"module 'grader' has no attribute {name!r}")
