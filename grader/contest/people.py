"""Users, and the tokens and sessions that prove who they are. Only hashes of those are stored."""

import hashlib
import hmac
import secrets
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from grader.contest.contest import Contest, log_act
from grader.contest.refusals import Forbidden, NameTaken, NotFound
from grader.contest.tables import credentials, users
from grader.core.names import user_key
from grader.core.text import count, one_line, valid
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


def named(connection: sa.Connection, name: str) -> User:
    if user := _find(connection, name):
        return user
    raise NotFound(f"This contest has no user named {name[:100]!r}.")


def issue_token(contest: Contest, who: str, name: str, *, organiser: bool = False) -> tuple[User, str]:
    """Adds the user if they are new. Their earlier tokens stay valid."""
    name = tidy_name(name)
    with contest.writing() as connection:
        user = _find(connection, name) or _add(connection, name, organiser)
        if organiser and not user.organiser:  # Or whoever had signed up under that name would become one.
            raise NameTaken(f"{user.name} is a contestant. Give the organiser another name.")
        log_act(connection, who, "token", f"Gave a token to {'the organiser ' * user.organiser}{user.name}.")
        return user, _grant(connection, user, "token")


def enrol(contest: Contest, who: str, names: Sequence[str]) -> list[str | None]:
    """A token for each name, all or none. None for a user who exists already, so that a list can be read again."""
    with contest.writing() as connection:
        tokens = [
            None if _find(connection, name) else _grant(connection, _add(connection, tidy_name(name), False), "token")
            for name in names
        ]
        log_act(connection, who, "tokens", f"Enrolled {count(sum(map(bool, tokens)), 'user')} from a class list.")
    return tokens


def sign_up(contest: Contest, name: str, code: str) -> tuple[User, str]:
    config = contest.config
    if config.join_code is None or config.has_closed(time.time()):
        raise Forbidden("This contest takes no sign-ups. Ask its organiser for a token.")
    if not hmac.compare_digest(_hash(code), _hash(config.join_code)):
        raise Forbidden("That is not this contest's join code.")
    name = tidy_name(name)
    with contest.writing() as connection:
        if _find(connection, name):
            raise NameTaken("That name, or one that looks like it, is taken. If it is yours, sign in with your token.")
        user = _add(connection, name, False)
        return user, _grant(connection, user, "token")


def revoke(contest: Contest, who: str, name: str) -> str:
    """Ends all of a user's tokens and sessions. Their entries stay."""
    with contest.writing() as connection:
        user = named(connection, name)
        connection.execute(credentials.delete().where(credentials.c.user == user.id))
        return log_act(connection, who, "revoke", f"Revoked the tokens and sessions of {user.name}.")


def start_session(contest: Contest, user: User) -> str:
    with contest.writing() as connection:
        connection.execute(credentials.delete().where(credentials.c.expires < time.time()))
        return _grant(connection, user, "session")


def end_session(contest: Contest, secret: str) -> None:
    with contest.writing() as connection:
        own = (credentials.c.sha256 == _hash(secret), credentials.c.kind == "session")
        connection.execute(credentials.delete().where(*own))


def _hash(secret: str) -> str:
    """A secret of 192 random bits needs neither a salt nor a slow hash."""
    return hashlib.sha256(valid(secret.strip()).encode()).hexdigest()


def _find(connection: sa.Connection, name: str) -> User | None:
    row = connection.execute(_USERS.where(users.c.key == user_key(valid(name[: 4 * MAX_NAME])))).first()
    return User(*row) if row else None


def _add(connection: sa.Connection, name: str, organiser: bool) -> User:
    insert = users.insert().values(name=name, key=user_key(name), organiser=organiser)
    return User(connection.execute(insert.returning(users.c.id)).scalar_one(), name, organiser)


def _grant(connection: sa.Connection, user: User, kind: Kind) -> str:
    secret = f"kg_{secrets.token_hex(24)}"  # The prefix keeps spreadsheets and YAML from taking it for a number.
    expires = time.time() + SESSION_SECONDS if kind == "session" else None
    connection.execute(
        credentials.insert(), {"sha256": _hash(secret), "user": user.id, "kind": kind, "expires": expires}
    )
    return secret
