"""Reads a queue's URL. It may hold a password, so no message ever repeats it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from grader.errors import UsageError

_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
_POSTGRES = ("postgres", "postgresql", "postgresql+psycopg")
_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
"""So that a server that has gone silent gives an error, not an endless wait."""


@dataclass(frozen=True)
class Address:
    url: sa.URL = field(repr=False)
    name: str
    """What messages call this queue."""
    file: Path | None = None
    """None for PostgreSQL."""

    @property
    def secret_url(self) -> str:
        """The whole URL, for DBOS alone."""
        return self.url.render_as_string(hide_password=False)


def parse_address(text: str) -> Address:
    try:
        url = sa.make_url(text)
        valid = url.render_as_string(hide_password=False).isprintable() and "\0" not in "".join(map(str, url))
    except (sa.exc.ArgumentError, ValueError):
        valid = False
    if valid and url.drivername == "sqlite":
        return _sqlite(url)
    if valid and url.drivername in _POSTGRES:
        return _postgres(url, text)
    raise UsageError(f"The queue's URL must be {_FORMS}.")


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file)).render_as_string()


def _sqlite(url: sa.URL) -> Address:
    if not url.database or url.database == ":memory:" or url.query or url.host or url.username is not None:
        raise UsageError("A SQLite queue is a file: write sqlite:///relative/path or sqlite:////absolute/path.")
    file = Path(url.database).absolute()
    return Address(url.set(database=str(file)), str(file), file)


def _postgres(url: sa.URL, text: str) -> Address:
    # Either would put a piece of the password where a host's name is expected, and so into an error message.
    if re.search("[@?].*@", text, re.DOTALL):
        raise UsageError("The queue's URL is ambiguous. In a user name or password, write @ as %40 and ? as %3F.")
    if not url.database:
        raise UsageError("The queue's URL names no database: end it with /DATABASE.")
    name = f"{url.host or url.query.get('host', 'localhost')}{f':{url.port}' if url.port else ''}/{url.database}"
    return Address(url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query}), name)
