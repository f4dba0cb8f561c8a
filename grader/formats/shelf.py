"""Problems by name alone, so that neither a job nor the current folder can supply a problem's code."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from grader.errors import ProblemError, UsageError
from grader.formats.catalog import Catalog
from grader.formats.find import installed_problems


class Shelf:
    """The problems in `folders` or, with none, those installed.

    A shelf `for_worker` has the installed ones too, after its folders, and sees a problem that is added later.
    """

    def __init__(self, folders: Sequence[str | os.PathLike[str]] = (), *, for_worker: bool = False) -> None:
        self._catalogs, self._for_worker = [Catalog(folder) for folder in folders], for_worker

    def locate(self, name: str) -> Path:
        """Raises `ProblemError` if it has none of that name."""
        reasons = []
        for number, catalog in enumerate(self._catalogs):
            if self._for_worker:
                with contextlib.suppress(UsageError):
                    return catalog.find(name)
                catalog = self._catalogs[number] = Catalog(catalog.root)
            try:
                return catalog.find(name)
            except UsageError as error:
                reasons.append(str(error))
        installed = installed_problems() if self._for_worker or not self._catalogs else {}
        if name in installed:
            return installed[name]
        lacking = f"No problem named {name[:200]!r} is installed, and no folder of problems was given."
        if self._for_worker:
            lacking = f"There is no problem named {name[:200]!r}. Those installed are {', '.join(installed)}."
        raise ProblemError(" ".join(reasons) or lacking)

    def problems_in(self, folder: Path) -> list[Path]:
        return [path for each in self._catalogs for path in each.problems().values() if path.parent == folder]
