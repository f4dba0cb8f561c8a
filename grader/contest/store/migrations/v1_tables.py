"""The first tables of a contest."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    site = op.create_table(
        "site",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("acts", sa.Integer, nullable=False),
        sa.Column("results", sa.Integer, nullable=False),
        sa.Column("frozen", sa.Double),
        sa.Column("workers", sa.LargeBinary),
        sa.Column("workers_seen", sa.Double),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("organiser", sa.Boolean, nullable=False),
    )
    op.create_table(
        "credentials",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("expires", sa.Double),
    )
    op.create_table(
        "problems",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("sha256", sa.Text),
        sa.Column("failures", sa.Text),
        sa.Column("final_card", sa.Text),
    )
    op.create_table(
        "entries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("problem", sa.Text, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("received", sa.Double, nullable=False),
        sa.Column("file_name", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("folder", sa.Boolean, nullable=False),
        sa.Column("charged", sa.Boolean, nullable=False),
        sa.Index("entries_of_user", "user", "received"),
    )
    op.create_table(
        "sources",
        sa.Column("entry", sa.Integer, sa.ForeignKey("entries.id"), primary_key=True),
        sa.Column("files", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "gradings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("entry", sa.Integer, sa.ForeignKey("entries.id"), nullable=False, index=True),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("current", sa.Boolean, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("sequence", sa.Integer, index=True),
        sa.Column("signer", sa.Text),
        sa.Column("verdict", sa.Text),
        sa.Column("score_us", sa.Double),
        sa.Column("attempt", sa.LargeBinary),
        sa.Index("gradings_in_state", "state", "purpose"),
    )
    op.create_table(
        "records",
        sa.Column("grading", sa.Integer, sa.ForeignKey("gradings.id"), primary_key=True),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "disqualifications",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
        sa.Column("problem", sa.Text),
        sa.Column("sha256", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "log",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("act", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
    )
    op.bulk_insert(site, [{"id": secrets.token_hex(4), "acts": 0, "results": 0}])
    op.execute("PRAGMA user_version = 1")
