"""What workers write down. Every write here is safe to repeat, as its answer may have been lost."""

from dataclasses import dataclass

import sqlalchemy as sa

from grader.queue.database import Database, jobs, workers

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

    def beat(self, lease: float) -> None:
        """Promise to beat again within `lease` seconds."""
        expires = self.database.now + lease
        with self.database.transaction() as connection:
            renew = workers.update().where(workers.c.id == self.worker).values(expires=expires)
            if not connection.execute(renew).rowcount:
                connection.execute(workers.delete().where(workers.c.expires < self.database.now - _FORGET_SECONDS))
                connection.execute(
                    workers.insert().values(id=self.worker, device_type=self.device_type, expires=expires)
                )

    def leave(self) -> None:
        """Let the others take over at once."""
        with self.database.transaction() as connection:
            connection.execute(workers.delete().where(workers.c.id == self.worker))

    def leases(self) -> dict[str, float]:
        """When each live worker's lease ends."""
        query = sa.select(workers.c.id, workers.c.expires).where(workers.c.expires > self.database.now)
        with self.database.transaction() as connection:
            return {row.id: row.expires for row in connection.execute(query)}

    def take(self, job: str) -> Taken | None:
        """None if the job has its record already."""
        lost = sa.case((jobs.c.worker != self.worker, 1), else_=0)
        update = self._unfinished(job).values(worker=self.worker, losses=jobs.c.losses + lost)
        with self.database.transaction() as connection:
            row = connection.execute(update.returning(jobs.c.payload, jobs.c.losses, jobs.c.faults)).first()
        return Taken(*row) if row else None

    def hand_back(self, job: str) -> None:
        """Say that this worker did not die of the job."""
        with self.database.transaction() as connection:
            connection.execute(self._unfinished(job).where(jobs.c.worker == self.worker).values(worker=None))

    def count_faults(self, job: str, faults: int) -> None:
        with self.database.transaction() as connection:
            connection.execute(self._unfinished(job).where(jobs.c.faults < faults).values(faults=faults))

    def finish(self, job: str, record: bytes, signer: bytes) -> bool:
        """Store the record unless the job has one. This statement alone decides which grading counts."""
        update = self._unfinished(job).values(record=record, signer=signer, worker=self.worker)
        with self.database.transaction() as connection:
            return bool(connection.execute(update).rowcount)

    @staticmethod
    def _unfinished(job: str) -> sa.Update:
        return jobs.update().where(jobs.c.id == job, jobs.c.record.is_(None))
