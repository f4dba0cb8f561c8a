"""Copies a running contest to a folder that is a contest itself, and needs nothing outside it."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomlkit

from grader.contest.rules.versions import with_state
from grader.contest.store.config import CONFIG_FILE, QUEUE_FILE
from grader.contest.store.database import DATABASE_FILE, Contest, log_act
from grader.core.new_folder import new_folder
from grader.errors import UsageError
from grader.formats.contents import contents, copy_problem

_OUTSIDE = "outside"


def back_up(contest: Contest, who: str, out: Path) -> str:
    if out.resolve().is_relative_to(contest.folder.resolve()):
        raise UsageError(f"{out} is inside the contest's folder. Put a backup somewhere else.")

    def live_files(folder: str, names: list[str]) -> list[str]:
        top = Path(folder) == contest.folder
        in_use = [name for name in names if top and name.startswith((DATABASE_FILE, QUEUE_FILE, "serve.lock"))]
        return [*in_use, *(name for name in names if not os.path.exists(Path(folder, name)))]  # An editor's lock.

    with new_folder(out, "backup"):
        out.chmod(0o700)
        contest.keep_copies(with_state(contest, "open"))
        with contest.reading() as connection:  # First, so that the copy of each version that it names is there.
            connection.exec_driver_sql("VACUUM INTO ?", (str(out / DATABASE_FILE),))
        shutil.copytree(contest.folder, out, ignore=live_files, dirs_exist_ok=True)
        out.chmod(0o700)  # `copytree` has copied the folder's own mode.
        _bring_in(contest, out)
        with Contest(out) as copy:
            if _digests(copy) != _digests(contest):
                raise UsageError("A problem changed while it was being copied. Try again.")
    with contest.writing() as connection:
        return log_act(connection, who, "backup", f"Backed up the contest to {out.absolute()}.")


def _digests(contest: Contest) -> dict[str, str]:
    return {name: listed.problem.sha256 for name, listed in contest.config.problems.items()}


def _bring_in(contest: Contest, out: Path) -> None:
    """Copy the problems and keys that lie elsewhere, and name the copies in the backup's settings."""
    settings: Any = tomlkit.parse((out / CONFIG_FILE).read_text(encoding="utf-8-sig"))

    def inside(text: str, files: Iterable[Path] = ()) -> bool:
        named_from_here = not os.path.isabs(text) and ".." not in Path(text).parts and os.path.exists(out / text)
        return named_from_here and all(each.is_relative_to(contest.folder.resolve()) for each in files)

    for index, (item, listed) in enumerate(zip(settings["problems"], contest.config.problems.values(), strict=False)):
        files = contents(listed.problem)[1].values()
        if not inside(item if isinstance(item, str) else item["path"], files):
            place = f"{_OUTSIDE}/{listed.name}"
            shutil.rmtree(out / place, ignore_errors=True)
            path = f"{place}/{copy_problem(listed.problem, out / place)}"
            if isinstance(item, str):
                settings["problems"][index] = tomlkit.inline_table()
            settings["problems"][index].update(path=path, name=listed.name)
    for index, text in enumerate(settings.get("worker_keys", ())):
        if not inside(text):
            (out / _OUTSIDE).mkdir(exist_ok=True)
            settings["worker_keys"][index] = place = f"{_OUTSIDE}/worker {index}.pub"
            shutil.copyfile(contest.folder / os.path.expanduser(text), out / place)
    (out / CONFIG_FILE).write_text(tomlkit.dumps(settings), encoding="utf-8")
