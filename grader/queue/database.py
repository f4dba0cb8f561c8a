"""Our tables, which stand beside those of DBOS, and the connection to them.

DBOS unpickles a row that is tagged as a pickle, so the database is trusted. With SQLite, readers need write access to
the folder too, and a process that is frozen in the middle of a write holds up the others.
"""

import contextlib
import functools
import sqlite3
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from grader.errors import GraderError, UsageError
from grader.queue.address import Address
from grader.queue.job import APPLICATION

if TYPE_CHECKING:
    from dbos import DBOSClient

SCHEMA_VERSION = 3
"""That of the last migration, which writes it to `schema`, so that an older grader refuses the queue."""
_BUSY_SECONDS = 30
_SETUP_LOCK = 0x67726164  # Any number that no other user of PostgreSQL's advisory locks has chosen.

_tables = sa.MetaData()
schema = sa.Table("grader_schema", _tables, sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
jobs = sa.Table(
    "grader_jobs",
    _tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("device_type", sa.Text, nullable=False),
    sa.Column("worker", sa.Text),  # The last to take the job, unless it handed it back.
    sa.Column("losses", sa.Integer, nullable=False, default=0),  # Workers that died while they held it.
    sa.Column("faults", sa.Integer, nullable=False, default=0),  # Gradings that ended in grader_error.
    sa.Column("record", sa.LargeBinary),  # Written once, as its ticket is closed.
    sa.Column("signer", sa.LargeBinary),  # The raw public key of the worker that signed it.
    sa.Column("payload", sa.LargeBinary, nullable=False),
)
workers = sa.Table(
    "grader_workers",
    _tables,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("device_type", sa.Text, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),  # Unix time by the database's clock, so hosts need not agree.
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("card", sa.Text, nullable=False),
)
# The one authority on a job's state. Apart from its bytes, as SQLite rewrites a whole row to change one column.
tickets = sa.Table(
    "grader_tickets",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text, nullable=False, unique=True),
    sa.Column("route", sa.Text, nullable=False),
    sa.Column("owner", sa.Text, nullable=False),  # Empty for a job with no user.
    sa.Column("turn", sa.Integer, nullable=False),  # The job's priority in DBOS: see `turns`.
    sa.Column("state", sa.Text, nullable=False),  # waiting, running (while its worker lives), finished, cancelled.
    sa.Column("progress", sa.LargeBinary),
    sa.Column("parcel", sa.Text),  # The digest of the problem that came with it.
    sa.Column("label", sa.Text),  # A second name, which several jobs may have.
    sa.Column("keep", sa.Double),  # For how many seconds after its end. Null is for ever.
    sa.Column("expires", sa.Double),  # Set as it ends.
    *(sa.Index(f"grader_tickets_by_{name}", name) for name in ("parcel", "label", "expires")),
    sa.Index("grader_tickets_in_line", "state", "route", "turn", "number"),
    sa.Index("grader_tickets_of_owner", "owner", "route", "turn"),
)
problems = sa.Table(
    "grader_problems",
    _tables,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False),
)
parcels = sa.Table(  # Their bytes, apart for the same reason.
    "grader_parcels",
    _tables,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("payload", sa.LargeBinary, nullable=False),
)
OPEN = ("waiting", "running")


class Unreachable(GraderError):
    """The database failed or refused. Trying again later may work."""


class Database:
    """A connection pool to a queue whose tables exist and are of our version."""

    def __init__(self, address: Address, *, create: bool) -> None:
        self.address = address
        if address.file:
            _check_file(address, create)
        arguments = {"timeout": _BUSY_SECONDS} if address.file else {}
        self.engine = sa.create_engine(address.url, connect_args=arguments, pool_pre_ping=True, hide_parameters=True)
        clock = "(julianday('now') - 2440587.5) * 86400" if address.file else "date_part('epoch', clock_timestamp())"
        self.now = sa.literal_column(f"({clock})", sa.Double)
        try:
            with self.explaining():
                self._prepare(create)
        except BaseException as error:
            self.close()
            if isinstance(error, Unreachable) and address.file and "locked" not in str(error):
                raise UsageError(str(error)) from None  # Not a database, or not ours to write: waiting will not help.
            raise

    def close(self) -> None:
        self.engine.dispose()

    @functools.cached_property
    def dbos(self) -> "DBOSClient":
        """Made late: importing DBOS takes longer than reading a result."""
        from dbos import DBOSClient, DBOSPortableJSONSerializer

        return DBOSClient(
            system_database_engine=self.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """One that can be told what to do on a conflict."""
        return sqlite.insert(table) if self.address.file else postgresql.insert(table)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.explaining(), self.engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the database's errors into `Unreachable`, whose message holds neither the URL nor a job."""
        try:
            yield
        except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
            reason = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
            raise Unreachable(f"Cannot use the queue at {self.address.name}: {reason}.") from None

    def _prepare(self, create: bool) -> None:
        version = self._version()
        if version is None and not create:
            raise _no_queue(self.address)
        if version is None or version < SCHEMA_VERSION:
            self._migrate()
            version = self._version()
        if version != SCHEMA_VERSION:
            raise UsageError(
                f"The queue at {self.address.name} has schema version {version}, but this version of the grader "
                f"uses {SCHEMA_VERSION}. Install the version that made the queue."
            )

    def _version(self) -> int | None:
        try:
            with self.engine.connect() as connection:
                if not sa.inspect(connection).has_table(schema.name):
                    return None
                version: int | None = connection.scalar(sa.select(schema.c.version))
                return version
        except sa.exc.OperationalError as error:
            if f'database "{self.address.url.database}" does not exist' in str(error.orig):
                return None
            raise

    def _migrate(self) -> None:
        """Safe to race and to interrupt: the version is written last, in one transaction with our tables."""
        from dbos import DBOS

        from grader.queue.migrations import upgrade

        if self.address.file:
            self._use_write_ahead_log()
        DBOS.migrate(self.address.secret_url)
        with self.engine.begin() as connection:
            lock = "BEGIN IMMEDIATE" if self.address.file else f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})"
            connection.exec_driver_sql(lock)
            upgrade(connection)

    def _use_write_ahead_log(self) -> None:
        """Readers then never wait for a writer. This one statement ignores SQLite's busy timeout."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
                return
            except sa.exc.OperationalError as error:
                if "locked" not in str(error.orig) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


def _check_file(address: Address, create: bool) -> None:
    assert address.file
    try:
        if address.file.is_dir():
            raise UsageError(f"The queue must be a file, but {address.name} is a folder.")
        if not create and not address.file.exists():
            raise _no_queue(address)
        if not address.file.parent.is_dir():
            raise UsageError(f"Cannot make the queue: there is no folder {address.file.parent}.")
    except OSError as error:
        raise UsageError(f"Cannot open the queue at {address.name}: {error.strerror}.") from None


def _no_queue(address: Address) -> UsageError:
    return UsageError(f"There is no queue at {address.name}. The first submit or worker makes one.")
