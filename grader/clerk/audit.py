"""Flags results on a weak problem, which is tried with trivial answers once for each type of device."""

import dataclasses
from typing import Any, Protocol

from grader.clerk.once import Once
from grader.core.problem import Problem
from grader.core.result import Result, Verdict
from grader.errors import Cancelled, GraderError, ProblemError
from grader.host import devices

_INSPECTOR = "grader.admission.referee.audit:weaknesses"


class Inspect(Protocol):
    def __call__(self, problem: Problem, inspector: str, *, device: str) -> Any: ...


class Audits:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._found: Once[list[str] | GraderError] = Once()

    def with_weaknesses(self, result: Result, problem: Problem, inspect: Inspect) -> Result:
        """An audit that fails leaves a note, and changes no verdict."""
        if not result.options.audit or result.verdict in (Verdict.PROBLEM_ERROR, Verdict.GRADER_ERROR):
            return result
        found = self.of(problem, result.options.device, inspect)
        if isinstance(found, GraderError):
            note = "The problem could not be audited. See why with: grade problem check"
            return dataclasses.replace(result, notes=(*result.notes, note))
        return dataclasses.replace(result, weak_problem=tuple(found))

    def of(self, problem: Problem, device: str, inspect: Inspect) -> list[str] | GraderError:
        """The problem's weaknesses, or why it could not be audited."""
        return self._found.get(
            f"{problem.sha256} {devices.device_type(device)}",
            lambda: _audit(problem, device, inspect),
            worth_keeping=lambda found: isinstance(found, list | ProblemError),  # the host may be well next time
        )


def _audit(problem: Problem, device: str, inspect: Inspect) -> list[str] | GraderError:
    try:
        return list(inspect(problem, _INSPECTOR, device=device))
    except Cancelled:
        raise
    except GraderError as error:
        return error.with_traceback(None)
