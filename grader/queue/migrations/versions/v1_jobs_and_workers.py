"""The tables of release 0.1.0, which made them without Alembic: a queue that has them is left as it is."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    if sa.inspect(op.get_bind()).has_table("grader_schema"):
        return
    op.create_table("grader_schema", sa.Column("version", sa.Integer, primary_key=True, autoincrement=False))
    op.create_table(
        "grader_jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("device_type", sa.Text, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("losses", sa.Integer, nullable=False),
        sa.Column("faults", sa.Integer, nullable=False),
        sa.Column("record", sa.LargeBinary),
        sa.Column("signer", sa.LargeBinary),
        sa.Column("payload", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "grader_workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("device_type", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.execute("INSERT INTO grader_schema VALUES (1)")
