"""Stores the problems that come with jobs, and lets a job expire."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "grader_problems",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "grader_parcels",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("payload", sa.LargeBinary, nullable=False),
    )
    for name, kind in (("parcel", sa.Text), ("label", sa.Text), ("keep", sa.Double), ("expires", sa.Double)):
        op.add_column("grader_tickets", sa.Column(name, kind))
    for name in ("parcel", "label", "expires"):
        op.create_index(f"grader_tickets_by_{name}", "grader_tickets", [name])
    op.execute("UPDATE grader_schema SET version = 3")
