"""Reads contest.toml, and the problems and keys that it names. It runs no problem's code."""

import datetime
import os
import re
from dataclasses import dataclass
from pathlib import Path

from grader.core.files import MIB, read_file
from grader.core.options import Options
from grader.core.problem import Problem
from grader.core.strict_table import Table, parse_toml
from grader.core.submission import MAX_FOLDER_BYTES
from grader.errors import GraderError, ProblemError, UsageError
from grader.formats.find import load_problem, locate
from grader.queue.address import sqlite_url
from grader.queue.job import check_device_type
from grader.records.keys import Keyring, load_keyring

CONFIG_FILE, KEY_FILE, QUEUE_FILE = "contest.toml", "key.pem", "queue.db"
VERSION = 1
_KEYS = (
    *("version", "name", "about", "opens", "closes", "device_type", "problems"),
    *("public", "downloads", "join_code", "upload_mib", "worker_keys", "quota"),
)
_SHORTEST_CODE = 4


@dataclass(frozen=True, kw_only=True)
class Quota:
    """For each user, over all problems. None is no limit. A day is the last 24 hours."""

    ranked_per_day: int | None = None
    test_per_day: int | None = None
    """Of all entries that are not ranked."""
    waiting: int | None = None


@dataclass(frozen=True, kw_only=True)
class Listed:
    """A problem, or a copy of it, under the contest's name for it."""

    name: str
    path: Path
    case_args: tuple[str, ...]
    problem: Problem


@dataclass(frozen=True, kw_only=True)
class Config:
    name: str
    about: str
    opens: float | None
    closes: float | None
    device_type: str | None
    """None is that of the server's own machine."""
    problems: dict[str, Listed]
    public: bool
    downloads: bool
    join_code: str | None
    upload_bytes: int
    keys: Keyring
    quota: Quota

    def has_opened(self, now: float) -> bool:
        return self.opens is None or self.opens <= now

    def has_closed(self, now: float) -> bool:
        return self.closes is not None and self.closes < now

    def local_device(self, wanted: str | None = None) -> str:
        """Where this machine grades and tests for the contest."""
        return Options(device=wanted or ("cpu" if (self.device_type or "").lower() == "cpu" else "auto")).device


def own_queue(folder: Path) -> str:
    return sqlite_url(folder / QUEUE_FILE)


def read_config(folder: Path) -> Config:
    """Raises `UsageError`, naming the key or the line at fault."""
    file = folder / CONFIG_FILE
    if not os.path.lexists(file):
        raise UsageError(f"{folder} is not a contest: it has no {CONFIG_FILE}. Make one with: grade contest new DIR")
    try:
        text = read_file(file, "contest's settings", MIB).decode("utf-8-sig")
        return _config(Table(parse_toml(text, str(file)), str(file), keys=_KEYS), folder)
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except ProblemError as error:
        raise UsageError(str(error)) from None


def _config(top: Table, folder: Path) -> Config:
    if (version := top.get("version", int)) != VERSION:
        top.refuse("version", f"is {version}, but this grader reads version {VERSION}.")
    if not (name := top.get("name", str).strip()):
        top.refuse("name", "cannot be empty.")
    opens, closes = _moment(top, "opens"), _moment(top, "closes")
    if opens is not None and closes is not None and closes <= opens:
        top.refuse("closes", "must be later than opens.")
    if (code := top.get("join_code", str, None)) is not None and len(code.strip()) < _SHORTEST_CODE:
        top.refuse("join_code", f"needs {_SHORTEST_CODE} characters or more. Leave it out to allow no sign-up.")
    quota = top.table("quota", vars(Quota()))
    return Config(
        name=name,
        about=top.get("about", str, ""),
        opens=opens,
        closes=closes,
        device_type=_device_type(top),
        problems=_problems(top, folder),
        public=top.get("public", bool, True),
        downloads=top.get("downloads", bool, True),
        join_code=code and code.strip(),
        upload_bytes=int(top.number("upload_mib", float, 8, most=MAX_FOLDER_BYTES // MIB) * MIB),
        keys=_keys(top, folder),
        quota=Quota(**{key: quota.number(key, int, None, zero=key != "waiting") for key in vars(Quota())}),
    )


def _moment(top: Table, key: str) -> float | None:
    value = top.data.get(key)
    if value is None:
        return None
    if not isinstance(value, datetime.datetime) or value.tzinfo is None or not 1970 < value.year < 9999:
        top.refuse(key, "must be a date and time with its zone and no quotes, such as 2027-03-15T23:59:00+01:00.")
    return value.timestamp()


def _device_type(top: Table) -> str | None:
    kind: str | None = top.get("device_type", str, None)
    try:
        check_device_type("cpu" if kind is None else kind)
    except UsageError as error:
        top.refuse("device_type", f"cannot be used. {error}")
    return kind


def _keys(top: Table, folder: Path) -> Keyring:
    keys = load_keyring(folder / f"{KEY_FILE}.pub")
    for path in top.strings("worker_keys", []):
        try:
            keys |= load_keyring(folder / os.path.expanduser(path))
        except UsageError as error:
            top.refuse("worker_keys", f"cannot be used. {error}")
    return keys


def _problems(top: Table, folder: Path) -> dict[str, Listed]:
    problems: dict[str, Listed] = {}
    if not (items := top.get("problems", list)):
        top.refuse("problems", "must list at least one problem.")
    for index, item in enumerate(items):
        place = f"problems[{index}]"
        data = {"path": item} if isinstance(item, str) else item
        table = Table(data, top.file, f"{place}.", ("path", "name", "case_args"))
        text, name = table.get("path", str), table.get("name", str, None)
        case_args = table.strings("case_args", [])
        try:
            beside = folder / os.path.expanduser(text)
            path = locate(beside if "/" in text or os.path.exists(beside) else text).absolute()
            problem = load_problem(path, case_args=case_args)
        except GraderError as error:
            top.refuse(place, f"cannot be loaded. {error}")
        name = problem.name if name is None else name
        rename = f'Give it another, as in {{ path = "{text}", name = "short_name" }}.'
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
            top.refuse(place, f"has the name {name!r}, which does not suit an address. {rename}")
        if name.lower() in map(str.lower, problems):
            top.refuse(place, f"has the name {name!r}, as an earlier problem does. {rename}")
        problems[name] = Listed(name=name, path=path, case_args=case_args, problem=problem)
    return problems
