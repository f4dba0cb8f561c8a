"""Gives each job a ticket, and lets a worker state its exact model and its card."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "grader_tickets",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("job", sa.Text, nullable=False, unique=True),
        sa.Column("route", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("progress", sa.LargeBinary),
    )
    op.create_index("grader_tickets_in_line", "grader_tickets", ["state", "route", "turn", "number"])
    op.create_index("grader_tickets_of_owner", "grader_tickets", ["owner", "route", "turn"])
    # DBOS gave these jobs the priority 0, so those that still wait go before all new ones.
    op.execute(
        "INSERT INTO grader_tickets (job, route, owner, turn, state) "
        "SELECT id, 'grade-' || lower(device_type), '', 0, CASE WHEN record IS NULL THEN 'waiting' ELSE 'finished' END "
        "FROM grader_jobs"
    )
    op.add_column("grader_workers", sa.Column("model", sa.Text, nullable=False, server_default=""))
    op.add_column("grader_workers", sa.Column("card", sa.Text, nullable=False, server_default=""))
    op.execute("UPDATE grader_schema SET version = 2")
