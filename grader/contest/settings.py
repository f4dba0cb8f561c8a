"""A contest's settings, kept up with their files. It is all that a worker needs of a contest."""

import os
from pathlib import Path

from grader.contest.config import KEY_FILE, Listed, read_config
from grader.contest.refusals import NotFound
from grader.core.files import StrPath
from grader.errors import UsageError


class Settings:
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
        except UsageError as error:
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

    def locate(self, name: str) -> Path:
        """Where that problem lies now."""
        self.reload()
        return self.listed(name).path
