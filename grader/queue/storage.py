"""Problems that travel with their jobs, and the end of what has expired."""

import sqlalchemy as sa

from grader.core.refusals import NotFound
from grader.formats.parcel import Parcel
from grader.queue.database import Database, jobs, parcels, problems, tickets
from grader.queue.job import workflow_id

KEEP_SECONDS = 7 * 24 * 3600.0
_ROWS_AT_ONCE = 500


def store_parcel(database: Database, connection: sa.Connection, parcel: Parcel, keep: float | None) -> None:
    """It stays for `keep` seconds at least, and for as long as a job names it."""
    expires = database.now + (keep or KEEP_SECONDS)
    later = sa.case((problems.c.expires < expires, expires), else_=problems.c.expires)
    lease = database.insert(problems).values(digest=parcel.digest, expires=expires)
    connection.execute(lease.on_conflict_do_update(index_elements=["digest"], set_={"expires": later}))
    if connection.scalar(sa.select(parcels.c.digest).where(parcels.c.digest == parcel.digest)) is None:
        connection.execute(parcels.insert().values(digest=parcel.digest, payload=parcel.encoded))


def fetch_parcel(database: Database, digest: str) -> Parcel:
    with database.transaction() as connection:
        payload = connection.scalar(sa.select(parcels.c.payload).where(parcels.c.digest == digest))
    if payload is None:
        raise NotFound(f"There is no problem with the digest {digest}, or it has expired. Upload it again.")
    return Parcel.decode(payload)


def sweep(database: Database) -> None:
    """Forgets each job whose time is up, and then each such problem that no job names. Safe to race or interrupt."""
    due = sa.select(tickets.c.job).where(tickets.c.expires < database.now).limit(_ROWS_AT_ONCE)
    while True:
        with database.transaction() as connection:
            if not (ended := list(connection.scalars(due.with_for_update(skip_locked=True)))):
                break
            database.dbos.delete_workflows(list(map(workflow_id, ended)))  # First, or the ID could never run again.
            connection.execute(tickets.delete().where(tickets.c.job.in_(ended)))
            connection.execute(jobs.delete().where(jobs.c.id.in_(ended)))
    named = sa.exists().where(tickets.c.parcel == problems.c.digest)
    unused = problems.delete().where(problems.c.expires < database.now, ~named).returning(problems.c.digest)
    with database.transaction() as connection:
        for digest in list(connection.scalars(unused)):
            connection.execute(parcels.delete().where(parcels.c.digest == digest))
