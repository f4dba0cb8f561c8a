"""Which version of each problem is open: admission, the organiser's override, and regrading."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from grader.contest import gradings as grading_rules
from grader.contest.config import Listed
from grader.contest.contest import Contest, log_act
from grader.contest.tables import entries, gradings, is_pending, problems
from grader.core.text import count
from grader.errors import GraderError, UsageError

Say = Callable[[str], None]
_ALL = sa.select(problems)


@dataclass(frozen=True)
class Version:
    state: Literal["closed", "open", "edited"]
    """edited: the files are no longer those of the open version, so new entries wait for a regrade."""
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


def admit_new(contest: Contest, device: str, say: Say) -> bool:
    """Test and open each problem that is new, or was edited before anyone entered. True if all are open then."""
    with contest.reading() as connection:
        unopened = [name for name, version in versions(contest, connection).items() if version.state != "open"]
        entered = set(connection.scalars(sa.select(entries.c.problem).distinct())) if unopened else set()
    folder = shlex.quote(str(contest.folder))
    listed = [contest.listed(name) for name in unopened if name not in entered]
    passed = _test(contest, listed, device, say)
    for each in listed:
        if each.name in passed:
            say(_publish(contest, "the admission tests", each, "open", f"Opened {each.name}."))
        else:
            say(f"{each.name} stays closed. Mend it, or: grade contest open {folder} {each.name} --reason WHY")
    for name in entered.intersection(unopened):
        say(f"{name} was edited, so its new entries wait. To move to it: grade contest regrade {folder} {name}")
    return len(passed) == len(unopened)


def regrade(contest: Contest, who: str, name: str, device: str, say: Say = lambda line: None) -> str:
    """Move everyone to the problem as it lies on disk, if that passes its tests, and grade all ranked entries again."""
    listed = contest.listed(name)
    with contest.reading() as connection:
        tested = versions(contest, connection)[listed.name].state == "open"
    if not tested and not _test(contest, [listed], device, say):
        raise UsageError(
            f"{listed.name} fails its admission tests, so nothing has changed. Mend it, or open it anyway."
        )
    return _publish(contest, who, listed, "regrade", f"Regraded {listed.name}.")


def open_anyway(contest: Contest, who: str, name: str, reason: str) -> str:
    listed = contest.listed(name)
    if not reason.strip():
        raise UsageError("Give a reason, for the log.")
    with contest.reading() as connection:
        if versions(contest, connection)[listed.name].state == "open":
            raise UsageError(f"{listed.name} is open already.")
    return _publish(contest, who, listed, "open", f"Opened {listed.name} without its tests: {reason.strip()}.")


def _test(contest: Contest, listed: list[Listed], device: str, say: Say) -> list[str]:
    """The names of those that pass. Their code runs in a referee's process, never in this one."""
    if not listed:
        return []
    from grader.admission.check import check_problem
    from grader.clerk.engine import Engine

    passed = []
    with Engine(contest.key) as engine:
        for each in listed:
            say(f"Running the admission tests of {each.name}.")
            try:
                findings = check_problem(engine, each.path, device, case_args=each.case_args).findings
                failures = [f"{finding.test}: {finding.message}" for finding in findings if finding.status == "fail"]
            except GraderError as error:
                failures = [str(error)]
            if not failures:
                passed.append(each.name)
                continue
            say("\n".join(f"  {failure}" for failure in failures))
            with contest.writing() as connection:
                _store(connection, each.name, failures="\n".join(failures))
    return passed


def _publish(contest: Contest, who: str, listed: Listed, act: str, what: str) -> str:
    ranked = sa.select(entries.c.id).where(entries.c.problem == listed.name, entries.c.mode == "ranked")
    own = sa.select(entries.c.id).where(entries.c.problem == listed.name)
    live = sa.select(gradings.c.entry).where(gradings.c.current, gradings.c.purpose != "final")
    with contest.writing() as connection:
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
        detail = f"{what} It is at version {listed.problem.sha256[:12]}{more}."
        return log_act(connection, who, act, detail, moves_boards=True)


def _store(connection: sa.Connection, name: str, **values: str | None) -> None:
    insert = sqlite.insert(problems).values(name=name, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values))
