"""A contest's folder, opened: its settings and its database. Servers and commands may share it at any time."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from grader.contest import tables
from grader.contest.settings import Settings
from grader.core.files import StrPath
from grader.core.text import valid
from grader.errors import GraderError, UsageError

DATABASE_FILE = "contest.db"
_BUSY_SECONDS = 30


class Contest(Settings):
    """Threads may share it."""

    def __init__(self, folder: StrPath) -> None:
        super().__init__(folder)
        self._file = self.folder / DATABASE_FILE
        url, arguments = sa.URL.create("sqlite", database=str(self._file)), {"timeout": _BUSY_SECONDS}
        self._engine = sa.create_engine(
            url, connect_args=arguments, pool_size=16, max_overflow=-1, hide_parameters=True
        )
        self._writing = threading.Lock()  # SQLite's own writers wait by sleeping, which is slow and unfair.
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

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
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
            if version == 0:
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
