"""Students' IDs, tokens that a class list gives again, removed users, and which files failed their admission."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("users", sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()))
    for name in ("student_id", "listed_key", "salt"):
        op.add_column("users", sa.Column(name, sa.Text))
    op.create_index("ix_users_student_id", "users", ["student_id"], unique=True)
    op.create_index("ix_users_listed_key", "users", ["listed_key"])
    op.execute("UPDATE users SET listed_key = key WHERE NOT organiser")  # Any of them may have come from a list.
    op.add_column("problems", sa.Column("failed_stamp", sa.Text))
    op.execute("PRAGMA user_version = 2")
