"""Long polls. However many requests wait, the database is asked one question at a time, for all of them."""

import asyncio
import contextlib

from grader.queue import Queue, Unreachable

_POLL_SECONDS = 0.04


class Waiting:
    """Use it on the server's event loop. Only `stop` may be called from elsewhere."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self.stopped = queue, False
        self._waiters: dict[asyncio.Event, str] = {}
        self._watcher: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._waiters)

    def stop(self) -> None:
        """Ends every wait, so that each request has its answer before the server goes."""
        self.stopped = True

    async def until_ended(self, job: str, seconds: float) -> None:
        self._waiters[ended := asyncio.Event()] = job
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiters[ended]

    async def _watch(self) -> None:
        while self._waiters:
            over = set(self._waiters.values()) if self.stopped else set()
            with contextlib.suppress(Unreachable):  # Each request finds that out for itself, when its time is up.
                over = over or set(await asyncio.to_thread(self._queue.ended, set(self._waiters.values())))
            for ended, job in self._waiters.items():
                if job in over:
                    ended.set()
            await asyncio.sleep(_POLL_SECONDS)
