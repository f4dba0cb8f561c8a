"""Users, and the tokens and sessions that prove who they are. Only hashes of those are stored."""

import hashlib
import hmac
import secrets
import time
import unicodedata
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from grader.contest.rules import gradings as grading_rules
from grader.contest.store.database import Contest, log_act
from grader.contest.store.tables import credentials, entries, gradings, users
from grader.core.names import user_key
from grader.core.refusals import Conflict, Forbidden, NotFound
from grader.core.text import one_line, valid
from grader.errors import UsageError

MAX_NAME = 80
SESSION_SECONDS = 14 * 24 * 3600
Kind = Literal["token", "session"]

_USERS = sa.select(users.c.id, users.c.name, users.c.organiser)
_HOLDER = _USERS.join(credentials).where(
    credentials.c.sha256 == sa.bindparam("sha256"),
    credentials.c.kind == sa.bindparam("kind"),
    credentials.c.expires.is_(None) | (credentials.c.expires > sa.bindparam("now")),
)
_GRANT = sqlite.insert(credentials).on_conflict_do_nothing()


@dataclass(frozen=True)
class User:
    id: int
    name: str
    organiser: bool
    """Organisers see everything and may enter at any time, and so are on no board."""


def tidy_name(text: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(name) > MAX_NAME or one_line(name) != name or not user_key(name):
        raise UsageError(f"A name needs 1 to {MAX_NAME} visible characters, and no control character: {text!r:.100}.")
    return name


def identify(contest: Contest, secret: str | None, kind: Kind) -> User | None:
    if not secret:
        return None
    with contest.reading() as connection:
        row = connection.execute(_HOLDER, {"sha256": _hash(secret), "kind": kind, "now": time.time()}).first()
    return User(*row) if row else None


def find(connection: sa.Connection, name: str) -> User | None:
    row = connection.execute(_USERS.where(users.c.key == user_key(valid(name[: 4 * MAX_NAME])))).first()
    return User(*row) if row else None


def named(connection: sa.Connection, name: str) -> User:
    if user := find(connection, name):
        return user
    raise NotFound(f"This contest has no user named {name[:100]!r}.")


def add(connection: sa.Connection, name: str, *, organiser: bool = False, listed_key: str | None = None) -> User:
    """Without a `listed_key`, no row of a class list is taken for them."""
    insert = users.insert().values(name=name, key=user_key(name), organiser=organiser, listed_key=listed_key)
    return User(connection.execute(insert.returning(users.c.id)).scalar_one(), name, organiser)


def issue_token(
    contest: Contest, who: str, name: str, *, organiser: bool = False, replace: bool = False
) -> tuple[User, str]:
    """Adds the user if they are new. Their earlier tokens and sessions stay valid, unless it must `replace` them."""
    name = tidy_name(name)
    with contest.writing() as connection:
        user = find(connection, name)
        user = user or add(connection, name, organiser=organiser, listed_key=None if organiser else user_key(name))
        if organiser and not user.organiser:  # Or whoever had signed up under that name would become one.
            raise Conflict(f"{user.name} is a contestant. Give the organiser another name.")
        if replace:
            _end_access(connection, user)
        detail = (
            f"Gave a token to {'the organiser ' * user.organiser}{user.name}{', in place of all others' * replace}."
        )
        log_act(connection, who, "token", detail)
        return user, grant(connection, user, "token")


def own_token(contest: Contest, user: User, session: str, *, replace: bool) -> str:
    """One that a user makes for themselves. With `replace`, all else of theirs ends but that session."""
    with contest.writing() as connection:
        if replace:
            _end_access(connection, user, but=session)
        return grant(connection, user, "token")


def derived_token(contest: Contest, seed: str) -> str:
    """The same for the same seed, and unknown without the contest's private key, which is not in the database."""
    message = valid(f"token of {contest.id} {seed}").encode()
    return f"kg_{hmac.digest(contest.private_key.private_bytes_raw(), message, 'sha256')[:24].hex()}"


def sign_up(contest: Contest, name: str, code: str, attempt: str | None = None) -> tuple[User, str]:
    """Asking again with the same `attempt`, which must be the asker's secret, gives the same answer."""
    config = contest.config
    if config.join_code is None or config.has_closed(time.time()):
        raise Forbidden("This contest takes no sign-ups. Ask its organiser for a token.")
    if not hmac.compare_digest(_hash(code), _hash(config.join_code)):
        raise Forbidden("That is not this contest's join code.")
    name = tidy_name(name)
    token = attempt and derived_token(contest, f"sign-up {attempt} {name}")
    with contest.writing() as connection:
        if token and (user := identify(contest, token, "token")):
            return user, token
        if find(connection, name):
            raise Conflict("That name, or one that looks like it, is taken. If it is yours, sign in with your token.")
        user = add(connection, name)
        return user, grant(connection, user, "token", token)


def revoke(contest: Contest, who: str, name: str) -> str:
    """Ends all of a user's tokens and sessions. Their entries stay."""
    with contest.writing() as connection:
        _end_access(connection, user := _dispensable(connection, name))
        return log_act(connection, who, "revoke", f"Revoked the tokens and sessions of {user.name}.")


def rename(contest: Contest, who: str, name: str, new_name: str) -> str:
    """Their tokens, their entries and their row in a class list stay theirs."""
    new_name = tidy_name(new_name)
    with contest.writing() as connection:
        user = named(connection, name)
        if find(connection, new_name) not in (None, user):
            raise Conflict(f"The name {new_name}, or one that looks like it, is taken.")
        connection.execute(users.update().where(users.c.id == user.id).values(name=new_name, key=user_key(new_name)))
        return log_act(connection, who, "rename", f"Renamed {user.name} to {new_name}.", moves_boards=True)


def remove(contest: Contest, who: str, name: str, *, with_entries: bool = False) -> str:
    """Frees their name and their student ID. Their entries leave the boards for good, but organisers can read them."""
    with contest.writing() as connection:
        user = _dispensable(connection, name)
        own = sa.select(entries.c.id).where(entries.c.user == user.id)
        if (entered := len(connection.scalars(own).all())) and not with_entries:
            raise UsageError(
                f"{user.name} has entered, and would leave the boards for good. If you mean that, remove them "
                "--with-entries. A disqualification can be undone."
            )
        _end_access(connection, user)
        grading_rules.cancel(connection, gradings.c.entry.in_(own))
        unknown = {"key": f"\t{user.id}", "student_id": None, "listed_key": None}  # No name's key has a tab.
        connection.execute(users.update().where(users.c.id == user.id).values(removed=True, **unknown))
        detail = f"Removed {user.name}{f', with their entries: {entered:,}' * bool(entered)}."
        return log_act(connection, who, "remove", detail, moves_boards=True)


def only_organiser(connection: sa.Connection) -> User | None:
    """If just one can sign in."""
    rows = connection.execute(
        _USERS.join(credentials).where(users.c.organiser, credentials.c.kind == "token").distinct()
    )
    return found[0] if len(found := [User(*row) for row in rows]) == 1 else None


def start_session(contest: Contest, user: User) -> str:
    with contest.writing() as connection:
        connection.execute(credentials.delete().where(credentials.c.expires < time.time()))
        return grant(connection, user, "session")


def end_session(contest: Contest, secret: str) -> None:
    with contest.writing() as connection:
        own = (credentials.c.sha256 == _hash(secret), credentials.c.kind == "session")
        connection.execute(credentials.delete().where(*own))


def grant(connection: sa.Connection, user: User, kind: Kind, secret: str | None = None) -> str:
    secret = secret or f"kg_{secrets.token_hex(24)}"  # The prefix keeps spreadsheets and YAML from seeing a number.
    expires = time.time() + SESSION_SECONDS if kind == "session" else None
    connection.execute(_GRANT, {"sha256": _hash(secret), "user": user.id, "kind": kind, "expires": expires})
    return secret


def _hash(secret: str) -> str:
    """A secret of 192 random bits needs neither a salt nor a slow hash."""
    return hashlib.sha256(valid(secret.strip()).encode()).hexdigest()


def _dispensable(connection: sa.Connection, name: str) -> User:
    if (user := named(connection, name)) == only_organiser(connection):
        raise UsageError(
            f"{user.name} is the only organiser who can sign in. Add another first. If a token has leaked, make a new "
            "one that replaces it: on your own page, or with `grade contest token --replace`."
        )
    return user


def _end_access(connection: sa.Connection, user: User, but: str = "") -> None:
    connection.execute(credentials.delete().where(credentials.c.user == user.id, credentials.c.sha256 != _hash(but)))
    connection.execute(users.update().where(users.c.id == user.id).values(salt=None))
