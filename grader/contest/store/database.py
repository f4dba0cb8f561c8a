"""A contest's folder, opened: its settings and its database. Servers and commands may share it at any time."""

import contextlib
import functools
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from grader.contest.store import tables
from grader.contest.store.folder import ContestFolder
from grader.core.files import StrPath
from grader.core.text import valid
from grader.errors import GraderError, UsageError
from grader.records.keys import load_private_key

DATABASE_FILE = "contest.db"
_BUSY_SECONDS = 30
T = TypeVar("T")


class Contest(ContestFolder):
    """Threads may share it."""

    def __init__(self, folder: StrPath) -> None:
        super().__init__(folder)
        self._file = self.folder / DATABASE_FILE
        url, arguments = sa.URL.create("sqlite", database=str(self._file)), {"timeout": _BUSY_SECONDS}
        self._engine = sa.create_engine(
            url, connect_args=arguments, pool_size=16, max_overflow=-1, hide_parameters=True
        )
        self._writing = threading.Lock()  # SQLite's own writers wait by sleeping, which is slow and unfair.
        self._watching = threading.Lock()
        self._watcher: sqlite3.Connection | None = None
        self._kept: tuple[object, int, dict[str, Any]] = (None, 0, {})
        try:
            self._migrate()
            with self.reading() as connection:
                self.id: str = connection.execute(sa.select(tables.site.c.id)).scalar_one()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()
        if self._watcher:
            self._watcher.close()

    @functools.cached_property
    def private_key(self) -> Ed25519PrivateKey:
        return load_private_key(self.key)

    def counters(self) -> tuple[int, int, float | None]:
        """The site's `acts`, `results` and `frozen`. Most requests ask, so this goes around SQLAlchemy's overhead."""
        with self._explaining(), self._watching:
            self._watcher = self._watcher or sqlite3.connect(self._file, _BUSY_SECONDS, check_same_thread=False)
            ((acts, results, frozen),) = self._watcher.execute("SELECT acts, results, frozen FROM site")
        return acts, results, frozen

    def kept(self, key: str, read: Callable[[sa.Connection], T]) -> T:
        """What `read` gives, read again only after an edit of the settings or an act that moves boards."""
        config, acts, (old_config, old_acts, values) = self.config, self.counters()[0], self._kept
        if old_config is not config or old_acts != acts:
            self._kept = config, acts, (values := {})
        if key not in values:
            with self.reading() as connection:
                values[key] = read(connection)
        value: T = values[key]
        return value

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._explaining(), self._engine.connect() as connection:
            yield connection

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            raise GraderError(f"Cannot use the database {self._file}: {getattr(error, 'orig', error)}.") from None

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """No other writer runs meanwhile, so what it reads stays true. It is on the disk once the block ends."""
        with self._writing, self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def _migrate(self) -> None:
        with self.reading() as connection:
            version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
            if connection.exec_driver_sql("PRAGMA journal_mode").scalar_one() != "wal":  # It is new, or a backup.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
        if version > tables.SCHEMA_VERSION:
            raise UsageError(
                f"{self._file} has schema version {version}, but this version of the grader uses "
                f"{tables.SCHEMA_VERSION}. Install a newer one."
            )
        if version < tables.SCHEMA_VERSION:
            from grader.queue.migrations import upgrade

            with self.writing() as connection:
                upgrade(connection, Path(__file__).with_name("migrations"))


def log_act(connection: sa.Connection, who: str, act: str, detail: str, *, moves_boards: bool = False) -> str:
    """Write down an organiser's act, in the transaction that does it. Returns `detail`, to show to them."""
    connection.execute(tables.log.insert(), {"time": time.time(), "who": who, "act": act, "detail": valid(detail)})
    if moves_boards:
        connection.execute(tables.site.update().values(acts=tables.site.c.acts + 1))
    return detail
