"""Gives each student of a class list one account and one token, however often the list is read."""

import collections
import itertools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from grader.contest.rules import people
from grader.contest.rules.people import MAX_NAME, User
from grader.contest.rules.sheets import Student
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import AnyRow, users
from grader.core.names import user_key
from grader.core.text import count
from grader.errors import UsageError


@dataclass(frozen=True)
class Enrolled:
    user: User
    token: str
    new: bool
    note: str | None
    """What the organiser may not expect."""


def enrol(contest: Contest, who: str, students: Sequence[Student], *, dry_run: bool = False) -> list[Enrolled]:
    """All or none."""
    with contest.writing() as connection:
        known = connection.execute(sa.select(users).where(users.c.listed_key.is_not(None))).all()
        done = [_enrol(contest, connection, *each) for each in zip(students, _match(students, known), strict=True)]
        log_act(connection, who, "tokens", f"Enrolled {count(sum(each.new for each in done), 'user')} from a list.")
        if dry_run:
            connection.rollback()
    return done


def _match(students: Sequence[Student], known: Sequence[AnyRow]) -> "list[AnyRow | None]":
    """By ID. Where the student or the user has none, by name, unless that could give one another's account."""
    by_id = {user.student_id: user for user in known if user.student_id}
    listed_ids, by_name = {each.id for each in students if each.id}, collections.defaultdict(list)
    for user in known:
        if user.student_id not in listed_ids:
            by_name[user.listed_key].append(user)
    claimed: dict[int, int] = {}

    def match(student: Student) -> "AnyRow | None":
        if student.id in by_id:
            return by_id[student.id]
        found = [user for user in by_name[user_key(student.name)] if not (student.id and user.student_id)]
        if len(found) > 1:
            raise UsageError(f"Line {student.line} could be {' or '.join(user.name for user in found)}. Give it an ID.")
        if found and (other := claimed.setdefault(found[0].id, student.line)) != student.line:
            raise UsageError(
                f"The user {found[0].name} has no ID yet, and could be line {other} or line {student.line}. "
                "First read a list that has only their own row."
            )
        return found[0] if found else None

    return list(map(match, students))


def _enrol(contest: Contest, connection: sa.Connection, student: Student, row: "AnyRow | None") -> Enrolled:
    key, note = user_key(student.name), None
    if row is None:
        user = people.add(connection, _free_name(connection, student.name), listed_key=key)
        if user.name != student.name:
            note = f"Another user is called {student.name}, so this one is {user.name}."
    else:
        user = User(row.id, row.name, row.organiser)
        if row.listed_key != key:
            note = f"The ID {student.id} belongs to the user {user.name}, whom this list calls {student.name}."
        elif student.id and not row.student_id:
            note = f"The user {user.name} is known by the ID {student.id} from now on."
    salt = (row and row.salt) or secrets.token_hex(16)  # Not their number, which a restored backup may give again.
    student_id = student.id or (row and row.student_id)
    connection.execute(users.update().where(users.c.id == user.id).values(salt=salt, student_id=student_id))
    token = people.grant(connection, user, "token", people.derived_token(contest, f"class {salt}"))
    return Enrolled(user, token, row is None, note)


def _free_name(connection: sa.Connection, name: str) -> str:
    """With a number, if need be. Boards are public, and IDs are not."""
    numbered = (f"{name[: MAX_NAME - 9]} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if not people.find(connection, each))
