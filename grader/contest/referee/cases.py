"""Lists the cases of a problem whose files do not. `Engine.inspect` calls it."""

from typing import Any

from grader.core.values import json_value
from grader.referee.task import Doing, Task


def list_cases(task: Task, doing: Doing) -> Any:
    with doing("the list of cases"):
        return json_value(task.cases())
