"""What an organiser does to entries and boards. Each act is logged with it, and returns a sentence for them."""

import time

import sqlalchemy as sa

from grader.contest import times
from grader.contest.rules import gradings as grading_rules
from grader.contest.rules import people
from grader.contest.rules.entries import get_entry, own_entry, submission_of
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import disqualifications, gradings, site
from grader.core.submission import Submission
from grader.core.text import valid
from grader.errors import UsageError

MAX_REASON = 1000


def read_source(contest: Contest, who: str, number: int | str) -> Submission:
    with contest.writing() as connection:
        entry = get_entry(connection, number)
        log_act(connection, who, "source", f"Read the source of entry {entry.id}, by {entry.user}.")
    return submission_of(contest, entry.id)


def source_for(contest: Contest, user: people.User, number: str) -> Submission:
    """For its owner, or for an organiser, whose reading is logged."""
    entry = own_entry(contest, user, number)
    return submission_of(contest, entry.id) if entry.owner == user.id else read_source(contest, user.name, entry.id)


def cancel(contest: Contest, who: str, number: int | str) -> str:
    """The entry then costs its user no quota."""
    with contest.writing() as connection:
        entry = get_entry(connection, number)
        if entry.state == "waiting" and entry.purpose == "regrade":
            raise UsageError(f"Entry {entry.id} is only being graded again. To take it off the board, disqualify it.")
        if not grading_rules.cancel(connection, gradings.c.id == entry.grading):
            raise UsageError(f"Entry {entry.id} is {entry.state} already. To take it off the board, disqualify it.")
        grading_rules.refund(connection, entry.id)
        return log_act(connection, who, "cancel", f"Cancelled entry {entry.id}, by {entry.user}.")


def disqualify(contest: Contest, who: str, reason: str, *, user: str | None = None, entry: str | None = None) -> str:
    """A user leaves every board and may not enter. An entry takes with it all of its user's with the same bytes."""
    if not 0 < len(reason := valid(reason.strip())) <= MAX_REASON:
        raise UsageError(f"Give a reason, of at most {MAX_REASON} characters. The contestant will see it.")
    with contest.writing() as connection:
        target, shown = _target(connection, user, entry)
        connection.execute(disqualifications.delete().filter_by(**target))
        connection.execute(disqualifications.insert().values(**target, reason=reason))
        return log_act(connection, who, "disqualify", f"Disqualified {shown}: {reason}", moves_boards=True)


def reinstate(contest: Contest, who: str, *, user: str | None = None, entry: str | None = None) -> str:
    with contest.writing() as connection:
        target, shown = _target(connection, user, entry)
        if not connection.execute(disqualifications.delete().filter_by(**target)).rowcount:
            raise UsageError(f"There is no disqualification of {shown} to undo.")
        return log_act(connection, who, "reinstate", f"Reinstated {shown}.", moves_boards=True)


def freeze(contest: Contest, who: str) -> str:
    """The public board leaves out whatever is received from now on, and any final."""
    with contest.writing() as connection:
        if frozen := connection.scalar(sa.select(site.c.frozen)):
            raise UsageError(f"The board has been frozen since {times.readable(frozen)}.")
        connection.execute(site.update().values(frozen=time.time()))
        return log_act(connection, who, "freeze", "Froze the public board.", moves_boards=True)


def unfreeze(contest: Contest, who: str) -> str:
    with contest.writing() as connection:
        if not connection.execute(site.update().where(site.c.frozen.is_not(None)).values(frozen=None)).rowcount:
            raise UsageError("The board is not frozen.")
        return log_act(connection, who, "unfreeze", "Unfroze the public board.", moves_boards=True)


def _target(connection: sa.Connection, name: str | None, number: str | None) -> tuple[dict[str, object], str]:
    if name and not number:
        user = people.named(connection, name)
        return {"user": user.id, "problem": None, "sha256": None}, user.name
    if number and not name:
        entry = get_entry(connection, number)
        same_bytes = {"user": entry.owner, "problem": entry.problem, "sha256": entry.sha256}
        return same_bytes, f"entry {entry.id}, by {entry.user}"
    raise UsageError("Name either a user or an entry.")
