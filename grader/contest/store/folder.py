"""A contest's settings, kept up with their files. It is all that a worker needs of a contest."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from grader.contest.store.config import KEY_FILE, Listed, read_config
from grader.contest.store.copies import find_copy, keep_copy
from grader.core.files import StrPath
from grader.core.problem import Problem
from grader.core.refusals import NotFound
from grader.errors import DiskError, GraderError, UsageError
from grader.queue.job import QueuedJob


class ContestFolder:
    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(os.path.abspath(folder))
        self.key = self.folder / KEY_FILE
        self.config = read_config(self.folder)
        self.config_error: str | None = None
        """Why the last `reload` failed."""

    def reload(self) -> None:
        """Take up edits to the settings and the problems. While those have a mistake, the last good ones hold."""
        try:
            config, self.config_error = read_config(self.folder), None
        except (DiskError, UsageError) as error:
            self.config_error = str(error)
            return
        if config != self.config:
            self.config = config

    def listed(self, name: str) -> Listed:
        """In any letter case, since popcorn-cli lowers names."""
        for each in self.config.problems.values():
            if each.name.lower() == name.lower():
                return each
        raise NotFound(f"This contest has no problem named {name[:100]!r}.")

    def keep_copies(self, names: Iterable[str]) -> None:
        """Of those problems as they are now, where that can be done: a worker's folder may be read-only."""
        for name in names:
            with contextlib.suppress(GraderError):
                keep_copy(self.folder, self.listed(name))

    def problem_for(self, job: QueuedJob) -> Problem:
        """The version that the job is for, whatever has become of the problem's own files."""
        self.reload()
        self.keep_copies([job.problem])
        if not (copy := find_copy(self.folder, job.problem, job.problem_sha256 or "")):
            return self.listed(job.problem).problem
        originals = [each.problem.path for each in self.config.problems.values()]  # The sandbox must hide those too.
        return dataclasses.replace(copy.problem, settings=copy.problem.settings | {"originals": originals})
