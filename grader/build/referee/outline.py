"""Describes one call's arguments without their values, for a build that compiles Triton's kernels."""

import dataclasses
import secrets
from typing import Any

from grader.arena import tree
from grader.arena.memory import View
from grader.core.problem import typical_case
from grader.referee import steps
from grader.referee.seeds import Seed
from grader.referee.task import Doing, Task


def outline(task: Task, doing: Doing) -> dict[str, Any]:
    with doing("listing the cases"):
        case = typical_case(task.cases(), task.problem.settings["outlined_cases"])
    call = steps.draw(task, doing, case, Seed(secrets.randbits(63), secrets.randbits(63)))
    arguments = tree.encode(
        (call.args, call.kwargs), lambda each: [dataclasses.asdict(View.of(each)), tree.marks(each)]
    )
    return {"arguments": arguments, "setup": call.setup}
