"""A durable queue of grading jobs, on SQLite or PostgreSQL. It needs the `queue` extra.

DBOS hands each job to one worker at a time. The job and its one record live in our own tables, in the same database,
and its ticket there alone says what state it is in.
"""

from importlib.util import find_spec

from grader.errors import UsageError, how_to_install

if not (find_spec("dbos") and find_spec("alembic")):
    raise UsageError(f"The queue needs the grader's queue extra. {how_to_install('queue')}")

from grader.queue.client import JobStatus, Queue, WorkerStatus
from grader.queue.database import Unreachable

__all__ = ["JobStatus", "Queue", "Unreachable", "WorkerStatus"]
