"""One-call forms of the API, for scripts and test suites."""

import functools
import threading
from collections.abc import Callable

from grader.core.files import StrPath
from grader.core.options import Options
from grader.core.own_code import Submitted
from grader.core.problem import Problem
from grader.core.result import Progress, Result
from grader.core.text import plain
from grader.grading.service import Grader


def grade(
    submission: Submitted,
    problem: StrPath | Problem,
    options: Options | None = None,
    *,
    key: StrPath | None = None,
    record: StrPath | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> Result:
    """`Grader.grade`, on a grader of its own. Keep a `Grader` instead to pay for importing torch only once."""
    with Grader(key) as grader:
        return grader.grade(submission, problem, options, record=record, on_progress=on_progress, cancel=cancel)


@functools.cache
def _shared() -> Grader:
    return Grader()


def assert_accepted(submission: Submitted, problem: StrPath | Problem, options: Options | None = None) -> Result:
    """Raise AssertionError, with the grader's message, unless the submission is accepted. Test mode by default."""
    __tracebackhide__ = True
    result = _shared().grade(submission, problem, options or Options(mode="test"))
    if not result.accepted:
        seed = result.replay_seed
        replay = f"Replay it with the seed {seed}, as `seed` in a third argument, an Options." if seed else ""
        raise AssertionError(
            plain("\n".join(filter(None, [f"{result.verdict}: {result.message}", replay, result.log])))
        )
    return result
