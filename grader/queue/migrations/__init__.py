"""Brings stored tables up to date with Alembic. Import it only when they are behind, since Alembic is slow to load.

To change a table, add a file to `versions/` whose revision is the next number, and never edit a released one.
"""

import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

_HERE = Path(__file__).parent
_one_at_a_time = threading.Lock()  # Alembic keeps the migration in progress in module globals.


def upgrade(connection: sa.Connection, versions: Path = _HERE / "versions") -> None:
    """Run the migrations in `versions` that the database lacks, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    for option, folder in (("script_location", _HERE), ("version_locations", versions)):
        config.set_main_option(option, str(folder).replace("%", "%%"))
    with _one_at_a_time:
        command.upgrade(config, "head")
