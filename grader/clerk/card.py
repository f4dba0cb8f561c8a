"""What lives as long as a device: what is known of it, its kept referees, and whose turn it is. The CPU counts as one.

A grading that could be ranked has a new referee, and a GPU to itself. Any other is first tried *in company*: its
referee is kept for the problem's next sample, and it shares a GPU except while it is timed. If that leaves any doubt
of its verdict, it is graded again alone.
"""

import contextlib
import dataclasses
import functools
import hashlib
import math
import os
from collections.abc import Callable, Iterator

import msgspec

from grader.clerk.confined import Overstayed, start_referee
from grader.clerk.doubts import Company, excuse_for_unseen_user
from grader.clerk.lanes import Lanes, Tenant, Wish
from grader.clerk.launch import Launcher
from grader.clerk.quiet import Party, Quiet
from grader.clerk.supervise import RefereeProcess, Tick
from grader.core.result import Progress, Verdict
from grader.errors import UsageError
from grader.host import devices
from grader.host.gpus import Gpu
from grader.host.polling import lasts
from grader.wire import protocol
from grader.wire.protocol import Assignment, CardFacts, Ending, Grading, Inspecting, Judged, Seat

MOST_LANES = 8
_LEAST_LANE_BYTES = 4 << 30
_SHARED_PART = 0.85
"""Of a GPU's memory. If less than the rest is ever free, somebody has taken more than their lanes."""
_SHARED_SECONDS = 60.0
"""The longest time limit in company. A kernel that hangs keeps its neighbours from being timed for so long."""
_MOST_ATTEMPTS = 500
"""Of one referee, in case a problem's code leaks."""
_WIDENING = 4
"""How many times its lanes a problem gets next, if it ran out of memory before it knew its needs."""
_WIDTHS_KEPT = 4096
_WAITING = Progress(stage="waiting")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CardRequest:
    grading: Grading
    seat: Seat
    files: Callable[[], tuple[int, int]]
    """Makes the player's files, anew for each try."""
    expects_company: bool
    tick: Tick


def lanes_of(gpu: Gpu) -> int:
    """A lane's referee and player each need a core."""
    if (wanted := os.environ.get("GRADER_LANES") or str(MOST_LANES)) not in map(str, range(1, MOST_LANES + 1)):
        raise UsageError(f"GRADER_LANES must be from 1 to {MOST_LANES}, not {wanted[:40]!r}.")
    by_memory = int(_SHARED_PART * gpu.memory().total) // _LEAST_LANE_BYTES
    return max(1, min(int(wanted), by_memory, len(os.sched_getaffinity(0)) // 2))


class Card:
    def __init__(self, gpu: Gpu | None, launcher: Launcher) -> None:
        self.gpu, self.launcher = gpu, launcher
        self._facts: CardFacts | None = None
        self._lanes, self._quiet = Lanes(lanes_of(gpu) if gpu else 1 << 30, self._turn), Quiet()
        self._whole = self._lanes.count if gpu else 1
        """The width of a grading that is alone. A CPU's gradings never wait for each other."""
        self._memory_bytes = gpu.memory().total if gpu else 0
        self._referees: dict[Tenant, RefereeProcess] = {}
        self._widths: dict[str, int] = {}
        """By key, for the problems that have been here."""
        self._has_residents = False

    def close(self) -> None:
        self._lanes.sweep()

    def linger(self) -> None:
        self._lanes.lingers = True

    def inspect(self, assignment: Inspecting, tick: Tick) -> Ending:
        with self._alone(tick), contextlib.closing(start_referee(self.launcher, assignment, tick)) as referee:
            return referee.follow(tick)

    def grade(self, request: CardRequest) -> Ending:
        method = request.grading.method
        if method.mode == "test" or (method.is_timed and method.precision is not None):
            while isinstance(ending := self._in_company(request), protocol.WantsRoom):
                pass
            if ending:
                return ending
        with self._alone(request.tick):
            spare = method.is_timed and method.precision is None  # its GPU context would be an eighth of a batch's time
            grading = msgspec.structs.replace(request.grading, card=self._facts)
            ending = run_seated(self.launcher, grading, request.seat, request.files(), request.tick, spare=spare)
            if not (isinstance(ending, Judged) and self.gpu and method.is_timed):
                return ending
            self._learn(ending)
            return Judged(excuse_for_unseen_user(ending.judgement, self.gpu))

    @contextlib.contextmanager
    def _turn(self, waiting: Callable[[], None]) -> Iterator[Callable[[], bool]]:
        with devices.turn_on(self.gpu.node if self.gpu else None, waiting) as others_wait:
            self._has_residents = bool(self.gpu and self.gpu.is_held())
            yield others_wait

    def _take(self, wish: Wish, tick: Tick) -> Tenant:
        tick(Progress(stage="starting"))
        self.launcher.start()
        return self._lanes.take(wish, functools.partial(tick, _WAITING))

    @contextlib.contextmanager
    def _alone(self, tick: Tick) -> Iterator[None]:
        tenant = self._take(Wish((), self._whole), tick)
        try:
            yield
        finally:
            self._lanes.evict(tenant)

    def _learn(self, ending: Judged) -> None:
        if ending.judgement.verdict is Verdict.ACCEPTED and not ending.judgement.host.other_gpu_processes:
            self._facts = ending.card or self._facts

    def _in_company(self, request: CardRequest) -> Ending | None:
        """None if it must be graded alone."""
        problem = request.grading.problem
        as_a_sample = msgspec.structs.replace(
            request.grading, problem=dataclasses.replace(problem, baseline_inputs=None)
        )
        keys = key, _ = _key_of(as_a_sample), _key_of(request.grading)
        # What a player holds is told by what is free, so a limit on it needs the whole GPU.
        width = self._whole if problem.limits.gpu_memory_mib else self._widths.get(key, 1)
        spreads = bool(self.gpu) and not request.expects_company
        tenant, kept_width = self._take(Wish(keys, width, spreads), request.tick), None
        try:
            if self._has_residents:
                return None
            ending, company = self._attempt(request, tenant, was_here=key in self._widths)
            if isinstance(ending, protocol.WantsRoom):
                wanted = self._width_for(ending.needs_bytes) if ending.needs_bytes else _WIDENING * tenant.width
                self._remember(key, max(wanted, tenant.width + 1))
            if not isinstance(ending, Judged):
                return ending
            if company.casts_doubt_on(ending.judgement.verdict):
                return None
            if self.gpu and company.unwatched and ending.judgement.verdict is Verdict.TIME_LIMIT:
                tenant.held.close()  # it had the whole GPU, so whatever holds that now is another program
                return None if lasts(self.gpu.is_held, 1.0) else ending
            if request.grading.method.is_timed:
                self._learn(ending)
            self._remember(key, max(self._width_for(ending.needs_bytes), width) if ending.needs_bytes else width)
            if ending.can_go_on and (referee := self._referees[tenant]).attempts < _MOST_ATTEMPTS and referee.rest():
                kept_width = self._widths.get(key, width)
            return ending
        except Overstayed:
            return None
        finally:
            self._lanes.keep(tenant, kept_width) if kept_width else self._lanes.evict(tenant)

    def _remember(self, key: str, width: int) -> None:
        if len(self._widths) > _WIDTHS_KEPT:
            self._widths = {}
        self._widths[key] = min(width, self._whole)

    @property
    def _lane_bytes(self) -> int:
        return int(_SHARED_PART * self._memory_bytes / self._whole)

    def _width_for(self, needs_bytes: int) -> int:
        return math.ceil(needs_bytes / self._lane_bytes) if self.gpu else self._whole

    def _attempt(self, request: CardRequest, tenant: Tenant, *, was_here: bool) -> tuple[Ending, Company]:
        shared, tick, seat = tenant.width < self._whole, request.tick, request.seat
        seat = msgspec.structs.replace(seat, in_company=True)
        if shared:
            seat = msgspec.structs.replace(
                seat,
                allowance=tenant.width * self._lane_bytes,
                build_seconds=min(seat.build_seconds, _SHARED_SECONDS),
                run_seconds=min(seat.run_seconds, _SHARED_SECONDS),
            )
        if tenant not in self._referees:
            grading = msgspec.structs.replace(request.grading, card=self._facts, rehearses_all=shared or was_here)
            self._referees[tenant] = start_referee(self.launcher, grading, tick)
            tenant.held.callback(self._dismiss, tenant)
        referee = self._referees[tenant]
        with contextlib.ExitStack() as stack:
            player = stack.enter_context(contextlib.closing(referee.start_player(seat.policy, request.files())))
            pids = referee.pid(tick), player.warden.pid(tick)
            party = Party(*pids, is_suspect=referee.is_confined, is_dismissed=player.is_dismissed)
            player.await_sandbox()
            stack.enter_context(self._quiet.joined(party, functools.partial(tick, _WAITING)))
            stack.callback(player.close)  # while it is still in the party, whose stop waits for a context to go
            follower = _Follower(self._quiet, party, self.gpu if shared else None, tick)
            ending = referee.follow(follower.tick, seat, [player], follower.grant)
        company = Company(
            shared=shared or party.met_a_suspect,
            ran_short=party.was_disturbed or follower.least_free < (1 - _SHARED_PART) * self._memory_bytes * 2 / 3,
            kept=shared or was_here,
            unwatched=bool(self.gpu) and request.grading.method.is_timed,
        )
        return ending, company

    def _dismiss(self, tenant: Tenant) -> None:
        """A context's end disturbs the clock as its start does."""
        with contextlib.closing(referee := self._referees.pop(tenant)):
            if referee.child.process:
                with self._quiet.joined(Party(referee.child.process.pid), lambda: None):
                    referee.close()


class _Follower:
    """Of an attempt in company. It calls the time in which that stands still waiting, and watches a shared `gpu`."""

    def __init__(self, quiet: Quiet, party: Party, gpu: Gpu | None, tick: Tick) -> None:
        self._quiet, self._party, self._gpu, self._tick = quiet, party, gpu, tick
        self._step = self._shown = _WAITING
        self.least_free = math.inf

    def tick(self, step: Progress | None = None) -> None:
        self.least_free = min(self.least_free, self._gpu.memory().free if self._gpu else math.inf)
        self._step = step or self._step
        shown, self._shown = self._shown, _WAITING if self._party.is_stopped and not step else self._step
        self._tick(None if shown is self._shown else self._shown)

    def grant(self, wanted: bool) -> None:
        self._quiet.take(self._party, self.tick) if wanted else self._quiet.give_back(self._party)
        self.tick()


def _key_of(grading: Grading) -> str:
    return hashlib.sha256(msgspec.json.encode(grading)).hexdigest()


def run_seated(
    launcher: Launcher, assignment: Assignment, seat: Seat, files: tuple[int, int], tick: Tick, *, spare: bool = False
) -> Ending:
    """One referee and its players, of which nothing is left afterwards."""
    with contextlib.ExitStack() as stack:
        closed_last = stack.enter_context(contextlib.ExitStack())
        referee = stack.enter_context(contextlib.closing(start_referee(launcher, assignment, tick)))
        players = [
            closed_last.enter_context(contextlib.closing(referee.start_player(seat.policy, fds)))
            for fds in ([files, ()] if spare else [files])
        ]
        for player in players:  # so that they die alongside the referee
            stack.callback(player.dismiss)
        return referee.follow(tick, seat, players)
