"""The tables of contest.db. To change one, add a migration, and raise `SCHEMA_VERSION`."""

from typing import Any, TypeAlias

import sqlalchemy as sa

AnyRow: TypeAlias = "sa.Row[*tuple[Any, ...]]"
SCHEMA_VERSION = 2
"""That of the last migration, which writes it to SQLite's user_version."""

metadata = sa.MetaData()
site = sa.Table(  # One row.
    "site",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("acts", sa.Integer, nullable=False),  # Counts the changes after which boards must be made afresh.
    sa.Column("results", sa.Integer, nullable=False),  # Counts the gradings that have ended.
    sa.Column("frozen", sa.Double),  # The public board leaves out entries received after this.
    sa.Column("workers", sa.LargeBinary),  # As the server last saw them, so that commands need no queue.
    sa.Column("workers_seen", sa.Double),
)
users = sa.Table(
    "users",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False, unique=True),  # The same for names that look alike.
    sa.Column("organiser", sa.Boolean, nullable=False),
    sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("student_id", sa.Text, unique=True, index=True),  # From a class list. It is never public.
    sa.Column("listed_key", sa.Text, index=True),  # The key of the name that an organiser first gave them.
    sa.Column("salt", sa.Text),  # With the contest's key, it gives the token of their row in a class list.
)
credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),  # token or session.
    sa.Column("expires", sa.Double),
)
problems = sa.Table(
    "problems",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("sha256", sa.Text),  # The version that is open. None until one is admitted.
    sa.Column("failures", sa.Text),  # Why the last admission failed.
    sa.Column("final_card", sa.Text),  # Set once a final has begun.
    sa.Column("failed_stamp", sa.Text),  # Of the files that `failures` is about.
)
entries = sa.Table(
    "entries",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False),
    sa.Column("problem", sa.Text, nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("received", sa.Double, nullable=False),
    sa.Column("file_name", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("folder", sa.Boolean, nullable=False),
    sa.Column("charged", sa.Boolean, nullable=False),  # Whether it counts against the daily quota.
    sa.Index("entries_of_user", "user", "received"),
)
sources = sa.Table(
    "sources",
    metadata,
    sa.Column("entry", sa.Integer, sa.ForeignKey("entries.id"), primary_key=True),
    sa.Column("files", sa.LargeBinary, nullable=False),  # MessagePack: each path and its bytes.
)
gradings = sa.Table(
    "gradings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("entry", sa.Integer, sa.ForeignKey("entries.id"), nullable=False, index=True),
    sa.Column("purpose", sa.Text, nullable=False),  # entry, regrade or final.
    sa.Column("current", sa.Boolean, nullable=False),  # False once a regrade or another final has replaced it.
    sa.Column("job", sa.Text, nullable=False),  # Its ID in the queue.
    sa.Column("state", sa.Text, nullable=False),  # new, queued, finished; or cancelling, cancelled.
    sa.Column("sequence", sa.Integer, index=True),  # `site.results` when it finished.
    # The rest is copied from its record, once that has been verified.
    sa.Column("signer", sa.Text),
    sa.Column("verdict", sa.Text),
    sa.Column("score_us", sa.Double),
    sa.Column("attempt", sa.LargeBinary),  # What ranking needs. None if it is not rankable.
    sa.Index("gradings_in_state", "state", "purpose"),
)
records = sa.Table(
    "records",
    metadata,
    sa.Column("grading", sa.Integer, sa.ForeignKey("gradings.id"), primary_key=True),
    sa.Column("record", sa.LargeBinary, nullable=False),
)
disqualifications = sa.Table(
    "disqualifications",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
    sa.Column("problem", sa.Text),  # With sha256, the bytes that are struck off. Both None for the whole user.
    sa.Column("sha256", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
)
log = sa.Table(
    "log",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("who", sa.Text, nullable=False),
    sa.Column("act", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
)

is_pending = gradings.c.state.in_([sa.literal_column("'new'"), sa.literal_column("'queued'")])
disqualified_for = (
    sa.select(disqualifications.c.reason)
    .where(
        disqualifications.c.user == entries.c.user,
        disqualifications.c.sha256.is_(None)
        | ((disqualifications.c.sha256 == entries.c.sha256) & (disqualifications.c.problem == entries.c.problem)),
    )
    .limit(1)
    .scalar_subquery()
)
"""In a query on entries: why this one is struck off, or NULL."""
