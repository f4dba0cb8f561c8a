"""Alembic runs this for each upgrade. The version table has our name, as the database may be shared with others."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="grader_migrations")
context.run_migrations()
