"""What contestants and organisers may do, and what comes of it. Nothing here knows of HTTP."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grader.contest.rules import acts, backup, enrolment, entries, final, overview, people, sheets, versions

    __all__ = ["acts", "backup", "enrolment", "entries", "final", "overview", "people", "sheets", "versions"]
else:

    def __getattr__(name: str) -> object:
        """So that a command can name `rules.acts`, and its --help still needs no extra."""
        if name.startswith("_"):
            raise AttributeError(name)
        return importlib.import_module(f"{__name__}.{name}")
