"""Which version of each problem is open: admission, the organiser's override, and regrading."""

import contextlib
import dataclasses
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from grader.contest.rules import gradings as grading_rules
from grader.contest.store.config import Listed
from grader.contest.store.copies import find_copy, keep_copy, place_of, stamp_of
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import entries, gradings, is_pending, problems
from grader.core.files import write_atomically
from grader.core.problem import Case
from grader.core.text import count
from grader.errors import GraderError, UsageError
from grader.grading.engine import Engine

Say = Callable[[str], None]
_ALL = sa.select(problems)


@dataclass(frozen=True)
class Version:
    state: Literal["closed", "open", "edited"]
    """edited: the files are no longer those of the open version, whose copy serves until a regrade."""
    sha256: str | None = None
    failures: str | None = None
    final_card: str | None = None


def versions(contest: Contest, connection: sa.Connection) -> dict[str, Version]:
    rows = {row.name: row for row in connection.execute(_ALL)}
    found = {}
    for name, listed in contest.config.problems.items():
        row = rows.get(name)
        if row is None or row.sha256 is None:
            found[name] = Version("closed", failures=row.failures if row else None)
        else:
            same = row.sha256 == listed.problem.sha256
            found[name] = Version("open" if same else "edited", row.sha256, row.failures, row.final_card)
    return found


def open_version(contest: Contest, name: str, version: Version) -> Listed | None:
    """What contestants see, and are graded on. None if the problem was edited, and the copy is lost."""

    def find(_: sa.Connection) -> Listed | None:
        if version.state == "open":
            contest.keep_copies([name])
        listed = find_copy(contest.folder, name, version.sha256) if version.sha256 else None
        if listed is None:
            return None if version.state == "edited" else contest.listed(name)
        with contextlib.suppress(OSError):
            cases = msgspec.json.decode(_cases_file(contest, listed).read_bytes(), type=tuple[Case, ...])
            return dataclasses.replace(listed, problem=dataclasses.replace(listed.problem, cases=cases))
        return listed

    return contest.kept(f"{name} {version.state} {version.sha256}", find)


def with_state(contest: Contest, *states: str) -> list[str]:
    with contest.reading() as connection:
        return [name for name, version in versions(contest, connection).items() if version.state in states]


def admit_new(contest: Contest, device: str, say: Say) -> bool:
    """Test and open each problem that is new, or was edited before anyone entered. True if all are open then."""
    unopened, folder = with_state(contest, "closed", "edited"), shlex.quote(str(contest.folder))
    with contest.reading() as connection:
        entered = set(connection.scalars(sa.select(entries.c.problem).distinct())) if unopened else set()
    with Engine(contest.key) as engine:
        for name in with_state(contest, "open"):  # An earlier release kept no copies.
            _prepare(contest, engine, contest.listed(name), device)
        for listed in map(contest.listed, unopened):
            name = listed.name
            if name in entered:
                say(f"{name} was edited. To move to the new version: grade contest regrade {folder} {name}")
            elif _test(contest, engine, listed, device, say):
                say(_publish(contest, "the admission tests", listed, "open", f"Opened {name}."))
            else:
                say(f"{name} was not opened. Mend it, or: grade contest open {folder} {name} --reason WHY")
    return not with_state(contest, "closed", "edited")


def regrade(
    contest: Contest, who: str, name: str, device: str, say: Say = lambda line: None, *, undo_final: bool = False
) -> str:
    """Move everyone to the problem as it lies on disk, if that passes its tests, and grade all ranked entries again."""
    listed = contest.listed(name)
    with contest.reading() as connection:
        check_final(connection, listed.name, undo_final)
    with Engine(contest.key) as engine:
        if listed.name not in with_state(contest, "open") and not _test(contest, engine, listed, device, say):
            raise UsageError(
                f"{listed.name} fails its admission tests, so nothing has changed. Mend it, or open it anyway."
            )
    return _publish(contest, who, listed, "regrade", f"Regraded {listed.name}.", undo_final)


def open_anyway(contest: Contest, who: str, name: str, reason: str, *, undo_final: bool = False) -> str:
    listed = contest.listed(name)
    if not reason.strip():
        raise UsageError("Give a reason, for the log.")
    if listed.name in with_state(contest, "open"):
        raise UsageError(f"{listed.name} is open already.")
    with Engine(contest.key) as engine:
        _prepare(contest, engine, listed, contest.config.local_device())
    what = f"Opened {listed.name} without its tests: {reason.strip().rstrip('.')}."
    return _publish(contest, who, listed, "open", what, undo_final)


def check_final(connection: sa.Connection, name: str, undo_final: bool) -> bool:
    """Whether the problem has had its final, which a regrade discards only if told to."""
    held = connection.scalar(sa.select(problems.c.final_card).where(problems.c.name == name)) is not None
    if held and not undo_final:
        raise UsageError(f"{name} has had its final, and this would discard it. Undo it first, or add --undo-final.")
    return held


def _cases_file(contest: Contest, listed: Listed) -> Path:
    return place_of(contest.folder, listed.name, listed.problem.sha256) / "cases.json"


def _prepare(contest: Contest, engine: Engine, listed: Listed, device: str) -> Listed:
    """Its copy. If only its code knows its cases, a referee lists them for its page, which can do without."""
    copy, file = keep_copy(contest.folder, listed), _cases_file(contest, listed)
    if not (copy.problem.cases or file.exists()):
        with contextlib.suppress(GraderError):
            cases = engine.inspect(copy.problem, "grader.contest.referee.cases:list_cases", device=device)
            write_atomically(file, msgspec.json.encode(cases), "list of cases")
    return copy


def _test(contest: Contest, engine: Engine, listed: Listed, device: str, say: Say) -> bool:
    """Of the copy, since that is what workers get. Its code runs in a referee's process, never in this one."""
    from grader.tools.admission.check import check_problem

    say(f"Running the admission tests of {listed.name}.")
    stamp = stamp_of(listed)
    try:
        copy = _prepare(contest, engine, listed, device)
        findings = check_problem(engine, copy.path, device, case_args=copy.case_args).findings
        failures = "\n".join(f"{each.test}: {each.message}" for each in findings if each.status == "fail")
        failures = failures.replace(copy.problem.path, listed.problem.path)
    except GraderError as error:
        failures = str(error)
    if failures:
        say("\n".join(f"  {line}" for line in failures.splitlines()))
        with contest.writing() as connection:
            _store(connection, listed.name, failures=failures, failed_stamp=stamp)
    return not failures


def _publish(contest: Contest, who: str, listed: Listed, act: str, what: str, undo_final: bool = False) -> str:
    ranked = sa.select(entries.c.id).where(entries.c.problem == listed.name, entries.c.mode == "ranked")
    own = sa.select(entries.c.id).where(entries.c.problem == listed.name)
    live = sa.select(gradings.c.entry).where(gradings.c.current, gradings.c.purpose != "final")
    with contest.writing() as connection:
        undone = " Its final is undone." * check_final(connection, listed.name, undo_final)
        # One that was never sent to a worker needs no replacing, and keeps its place before the regrades.
        unsent = (gradings.c.state == "new") & (gradings.c.purpose == "entry")
        ended = ((gradings.c.state == "finished") | (gradings.c.purpose == "regrade")) & gradings.c.entry.in_(ranked)
        due = live.where(gradings.c.entry.in_(own), ~unsent, is_pending | ended)
        again = list(connection.scalars(due.order_by(gradings.c.entry.desc())))
        # An entry that has had no result yet is still its sender's own: it counts as waiting, and can be refunded.
        first = set(connection.scalars(due.where(is_pending, gradings.c.purpose == "entry")))
        grading_rules.replace(connection, gradings.c.id.in_(due.with_only_columns(gradings.c.id)))
        grading_rules.replace(connection, (gradings.c.purpose == "final") & gradings.c.entry.in_(own))
        grading_rules.add(connection, sorted(first), "entry")
        grading_rules.add(connection, [entry for entry in again if entry not in first], "regrade")
        _store(connection, listed.name, sha256=listed.problem.sha256, failures=None, final_card=None)
        more = f", with {count(len(again), 'grading')} to do again" if again else ""
        detail = f"{what} It is at version {listed.problem.sha256[:12]}{more}.{undone}"
        return log_act(connection, who, act, detail, moves_boards=True)


def _store(connection: sa.Connection, name: str, **values: str | None) -> None:
    insert = sqlite.insert(problems).values(name=name, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values))
