"""What workers write down. Every write here is safe to repeat, as its answer may have been lost."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from grader.core.result import Progress
from grader.queue.database import OPEN, Database, jobs, tickets, workers
from grader.queue.job import route

_FORGET_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Taken:
    payload: bytes
    losses: int
    faults: int


@dataclass(frozen=True)
class Ledger:
    database: Database
    worker: str
    device_type: str
    model: str
    card: str

    def beat(self, lease: float) -> None:
        """Promise to beat again within `lease` seconds."""
        expires = self.database.now + lease
        with self.database.transaction() as connection:
            renew = workers.update().where(workers.c.id == self.worker).values(expires=expires)
            if not connection.execute(renew).rowcount:
                connection.execute(workers.delete().where(workers.c.expires < self.database.now - _FORGET_SECONDS))
                names = {"device_type": self.device_type, "model": self.model, "card": self.card}
                connection.execute(workers.insert().values(id=self.worker, expires=expires, **names))

    def leave(self) -> None:
        """Let the others take over at once."""
        with self.database.transaction() as connection:
            connection.execute(workers.delete().where(workers.c.id == self.worker))

    def leases(self) -> dict[str, float]:
        """When each live worker's lease ends."""
        query = sa.select(workers.c.id, workers.c.expires).where(workers.c.expires > self.database.now)
        with self.database.transaction() as connection:
            return {row.id: row.expires for row in connection.execute(query)}

    def fair_share(self, line: str, most: int) -> int:
        """How many of a line's jobs each of its workers should hold, from 1 to `most`."""
        alive = sa.select(workers.c.device_type, workers.c.model, workers.c.card)
        jobs_open = sa.select(tickets.c.number).where(tickets.c.state.in_(OPEN), tickets.c.route == line)
        with self.database.transaction() as connection:
            rows = connection.execute(alive.where(workers.c.expires > self.database.now)).all()
            if (sharing := sum(line in map(route, names) for names in rows)) <= 1:
                return most
            counted = sa.select(sa.func.count()).select_from(jobs_open.limit(most * sharing).subquery())
            return max(1, math.ceil(connection.execute(counted).scalar_one() / sharing))

    def take(self, job: str) -> Taken | None:
        """None if the job has ended."""
        lost = sa.case((jobs.c.worker != self.worker, 1), else_=0)
        update = _update(job).values(worker=self.worker, losses=jobs.c.losses + lost)
        with self.database.transaction() as connection:
            if not self._move(connection, job, "running"):
                return None
            return Taken(*connection.execute(update.returning(jobs.c.payload, jobs.c.losses, jobs.c.faults)).one())

    def lost_a_worker(self, job: str) -> bool:
        query = sa.select(jobs.c.id).where(jobs.c.id == job, jobs.c.worker.is_not(None) | (jobs.c.losses > 0))
        with self.database.transaction() as connection:
            return connection.scalar(query) is not None

    def hand_back(self, job: str) -> None:
        """Say that this worker did not die of the job."""
        release = _update(job).where(jobs.c.worker == self.worker).values(worker=None)
        with self.database.transaction() as connection:
            if not (self._move(connection, job, "waiting") and connection.execute(release).rowcount):
                connection.rollback()

    def report(self, job: str, step: Progress) -> None:
        update = tickets.update().where(tickets.c.job == job, tickets.c.state == "running")
        with self.database.transaction() as connection:
            connection.execute(update.values(progress=msgspec.json.encode(step)))

    def in_state(self, among: Collection[str], *states: str) -> list[str]:
        query = sa.select(tickets.c.job).where(tickets.c.job.in_(among), tickets.c.state.in_(states))
        with self.database.transaction() as connection:
            return list(connection.scalars(query))

    def has_open_job(self, routes: Collection[str], *, unless_held_by: Collection[str]) -> bool:
        held = sa.and_(tickets.c.state == "running", jobs.c.worker.in_(list(unless_held_by)))
        query = sa.select(tickets.c.job).where(tickets.c.state.in_(OPEN), tickets.c.route.in_(list(routes)))
        with self.database.transaction() as connection:
            return connection.scalar(query.where(tickets.c.job == jobs.c.id, ~held).limit(1)) is not None

    def count_faults(self, job: str, faults: int) -> None:
        with self.database.transaction() as connection:
            connection.execute(_update(job).where(jobs.c.faults < faults).values(faults=faults))

    def finish(self, job: str, record: bytes, signer: bytes) -> bool:
        """Store the record unless the job has ended. Closing its ticket alone decides which grading counts."""
        update = _update(job).values(record=record, signer=signer, worker=self.worker)
        with self.database.transaction() as connection:
            return self._move(connection, job, "finished") and bool(connection.execute(update).rowcount)

    def _move(self, connection: sa.Connection, job: str, state: str) -> bool:
        """False if the job has ended. Each transaction does this first, so that all lock rows in one order."""
        update = tickets.update().where(tickets.c.job == job, tickets.c.state.in_(OPEN))
        expires = None if state in OPEN else self.database.now + tickets.c.keep
        return bool(connection.execute(update.values(state=state, progress=None, expires=expires)).rowcount)


def _update(job: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job)
