"""The public face of a pool: one try at the user's request, whose record it stores."""

import dataclasses
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Self

from grader.clerk import exposure
from grader.core.files import StrPath, explained
from grader.core.options import Options
from grader.core.own_code import Submitted, submission_of
from grader.core.problem import Problem
from grader.core.result import Host, Progress, Result
from grader.core.submission import Submission
from grader.errors import DiskError, UsageError
from grader.formats.find import load_problem
from grader.grading.job import Job
from grader.grading.phases import Observer
from grader.grading.pool import Pool
from grader.host import paths
from grader.records.storing import check_record_path, write_record


class Grader:
    """Keeps a launcher warm between gradings. Safe to share between threads; close it, or use `with`.

    `key` is the private key that signs records. Without one, a personal key is made on first use.
    """

    def __init__(self, key: StrPath | None = None) -> None:
        self.pool = Pool(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def warm_up(self, device: str = "auto") -> None:
        """Start importing torch in the launcher, and return at once."""
        self.pool.engine.warm_up(device)

    def close(self) -> None:
        """A grading still in flight ends as `grader_error`."""
        self.pool.close()

    def grade(
        self,
        submission: Submitted,
        problem: StrPath | Problem,
        options: Options | None = None,
        *,
        record: StrPath | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Result:
        """Every verdict is a `Result`, with a signed record at `record` or in the user's records folder.

        Raises `UsageError` for a bad request, `ProblemError` if the problem cannot be read, and `Cancelled`.
        If the record cannot be written afterwards, as on a full disk, the `DiskError` holds the `result`.
        """
        options = options or Options()
        submission = submission_of(submission, personal=self.pool.personal)
        problem = problem if isinstance(problem, Problem) else load_problem(problem)
        path = None if options.mode == "profile" else _record_path(record, submission)
        self.pool.load_key()
        if path is not None:
            check_record_path(path, (problem.name, options.user, options.job))
            exposure.require_hidden([("record", Path(path).absolute())], exposure.readable())
        result = self.pool.judge(Job(submission, problem, options, stranger=False), Observer(on_progress, cancel))
        if path is None:
            return result
        try:
            write_record(path, self.pool.sign(result).record)
        except (DiskError, UsageError) as error:  # the path was good before the grading, so the request was too
            unsaved = DiskError(str(error))
            unsaved.result = result
            raise unsaved from None
        return dataclasses.replace(result, record=str(Path(path).absolute()))

    def check_device(self, device: str = "auto") -> Host:
        """Grade a tiny built-in problem through the real sandbox and clock. Raises `GraderError` if that fails."""
        return self.pool.engine.check_device(device)


def _record_path(wanted: StrPath | None, submission: Submission) -> StrPath:
    if wanted is None:
        folder = paths.records_folder()
        with explained("make the records folder", folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        wanted = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{submission.sha256[:8]}-{uuid.uuid4().hex[:6]}.json"
    return wanted
