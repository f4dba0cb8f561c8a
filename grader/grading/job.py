"""What a pool is given, and what it gives back."""

from dataclasses import dataclass, field

from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.result import Host, Result
from grader.core.submission import Submission
from grader.grading.baseline import Baselines


@dataclass(frozen=True)
class Job:
    submission: Submission
    problem: Problem
    options: Options
    stranger: bool = True
    """The code is not the user's own, even under the personal key."""
    baselines: Baselines | None = None
    """Those that its speed-up is over, if not the pool's."""
    host: Host = field(default_factory=Host)
    """What its result states if it never reaches a referee."""


@dataclass(frozen=True)
class Signed:
    result: Result
    record: bytes
