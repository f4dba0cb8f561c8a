"""What every route shares: the running contest, who is asking, and the steps common to the API and the pages."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import limits
from fastapi import Depends, Request, UploadFile
from starlette.concurrency import run_in_threadpool

from grader.contest.dispatch import Dispatcher
from grader.contest.rules import entries, people
from grader.contest.rules.entries import ContestEntry, Mode
from grader.contest.rules.people import User
from grader.contest.rules.points import OverallEntry, overall
from grader.contest.rules.standings import LiveBoard, LiveBoards
from grader.contest.store.database import Contest, log_act
from grader.contest.web.editor import runs_on
from grader.core.refusals import Forbidden, NotSignedIn, TooMany
from grader.core.result import Progress
from grader.core.uploads import read_upload
from grader.errors import GraderError, UsageError

FAILURES = limits.RateLimitItemPerMinute(10)
"""Of sign-ins and sign-ups together, from one address."""
SIGN_UPS = limits.RateLimitItemPerMinute(60)
"""A whole lecture hall may share one address."""


@dataclass(frozen=True)
class InQueue:
    """Where an entry stands in the queue."""

    state: str
    place: int | None = None
    workers: int | None = None
    progress: Progress | None = None


class Site:
    def __init__(self, contest: Contest, dispatcher: Dispatcher, device: str) -> None:
        self.contest, self.dispatcher, self.boards = contest, dispatcher, LiveBoards(contest)
        self.device = device
        """Where admission tests run."""
        self.chore: str | None = None
        """What is being done in the background for an organiser."""
        self._limiter = limits.strategies.MovingWindowRateLimiter(limits.storage.MemoryStorage())
        self._overall: dict[bool, tuple[dict[str, LiveBoard], list[OverallEntry]]] = {}
        self._readers_turn = asyncio.Lock()
        self._one_chore = threading.Lock()

    def holder(self, token: str | None) -> User:
        if user := people.identify(self.contest, token, "token"):
            return user
        raise NotSignedIn("That token is not valid here, or was revoked." if token else "This needs your token.")

    def sign_in(self, request: Request, token: str | None) -> User:
        with self._guessing(request):
            return self.holder(token)

    def sign_up(self, request: Request, name: str, code: str, attempt: str | None = None) -> tuple[User, str]:
        with self._guessing(request):
            if not self._limiter.hit(SIGN_UPS, "sign-ups", _address(request)):
                raise self._too_many(SIGN_UPS, "sign-ups", request)
            return people.sign_up(self.contest, name, code, attempt)

    def enter(
        self, request: Request, user: User, problem: str, mode: Mode, file: UploadFile, *, once: bool = False
    ) -> int:
        limit = self.contest.config.upload_bytes
        submission = read_upload(file.filename or "", file.file.read(limit + 1), limit)
        if not runs_on(submission.language, self.dispatcher.device_type):
            raise UsageError("This contest is graded on a CPU, which cannot run CUDA C++.")
        return entries.enter(self.contest, user, problem, mode, submission, request.state.received, once=once)

    def board_now(self, problem: str, user: User | None) -> LiveBoard:
        """For a route that has a thread. It checks that `user` may see the problem."""
        listed, _ = entries.visible_problem(self.contest, user, problem)
        return self.boards.get(listed.name, live=bool(user and user.organiser))

    async def boards_of(self, problems: Iterable[str], user: User | None) -> dict[str, LiveBoard]:
        """Routes that show boards run on the event loop, since a thread for each would cost more than their work.

        They only read, and SQLite's readers never wait. Bringing a board up to date takes longer, and gets a thread.
        They pass here one at a time, each in its own round of the loop, so that a crowd of readers delays no entry.
        """
        live, boards = bool(user and user.organiser), self.boards
        async with self._readers_turn:
            await asyncio.sleep(0)
            return {
                name: boards.ready(name, live=live) or await run_in_threadpool(boards.get, name, live=live)
                for name in problems
            }

    async def board(self, problem: str, user: User | None) -> LiveBoard:
        return (await self.boards_of([problem], user))[problem]

    async def visible_boards(self, user: User | None) -> dict[str, LiveBoard]:
        return await self.boards_of(entries.visible_problems(self.contest, user), user)

    def overall(self, boards: dict[str, LiveBoard], user: User | None) -> list[OverallEntry]:
        known, totals = self._overall.get(organiser := bool(user and user.organiser), ({}, []))
        if known != boards:
            self._overall[organiser] = boards, (totals := overall(boards))
        return totals

    def in_queue(self, entry: ContestEntry) -> InQueue:
        if (status := self.dispatcher.status(entry)) is None:
            return InQueue(entry.state)
        state = "waiting" if status.state in ("waiting", "cancelled") else "running"  # until its record is verified
        return InQueue(state, status.place, status.workers, status.progress)

    def in_background(self, who: str, what: str, work: Callable[[], object]) -> None:
        """For an act that may take minutes. If it fails, the log says why."""

        def run() -> None:
            try:
                work()
            except GraderError as error:
                with self.contest.writing() as connection:
                    log_act(connection, who, "failed", f"{what} failed. {error}")
            finally:
                self.chore = None
                self._one_chore.release()

        if not self._one_chore.acquire(blocking=False):
            raise UsageError(f"{self.chore} is still under way. Try again after that.")
        self.chore = what
        threading.Thread(target=run, daemon=True).start()

    @contextmanager
    def _guessing(self, request: Request) -> Iterator[None]:
        """After too many failures even a right guess is refused, or the limit would stop nobody."""
        if not self._limiter.test(FAILURES, "failed attempts", _address(request)):
            raise self._too_many(FAILURES, "failed attempts", request)
        try:
            yield
        except (NotSignedIn, Forbidden):
            self._limiter.hit(FAILURES, "failed attempts", _address(request))
            raise

    def _too_many(self, limit: limits.RateLimitItem, what: str, request: Request) -> TooMany:
        seconds = self._limiter.get_window_stats(limit, what, _address(request)).reset_time - time.time()
        return TooMany(f"There have been too many {what} from your address. Try again in a minute.", seconds)


def _address(request: Request) -> str:
    """Behind a proxy on this machine, uvicorn has put the client's address here."""
    return request.client.host if request.client else ""


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]
