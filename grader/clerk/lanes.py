"""Who may use a device now. It is divided into lanes, and a tenant takes as many as its memory needs.

A tenant is one referee. It stays for a moment after its attempt, so that its problem's next sample can have it.
"""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

IDLE_SECONDS = 2.0
"""An idle referee holds a GPU against other programs, so it leaves soon."""
_GRACE_SECONDS = 0.2
"""So long it keeps its lanes from other problems: its baseline, or its next sample, is about to ask for it."""
_MOST_IDLE = 8
_MOST_PASSED = 32
"""How often others may go before the wish that has waited longest."""
_TURN_SECONDS = 20.0
"""After so long, the device is given up to another process that waits for it."""
_STAND_BACK_SECONDS, _POLL_SECONDS = 0.15, 0.05

Turn = Callable[[Callable[[], None]], AbstractContextManager[Callable[[], bool]]]
"""Holds the device against other processes. It takes what to call while it waits, and gives whether others wait."""


@dataclasses.dataclass(eq=False)
class Wish:
    keys: tuple[str, ...]
    """Of the kept referees that would do. A new one gets the last. With none, it is new and is not kept."""
    width: int
    spreads: bool = False
    """It takes the whole device if nobody else has or wants any."""
    passed: int = 0


@dataclasses.dataclass(eq=False)
class Tenant:
    key: str | None
    width: int
    held: contextlib.ExitStack = dataclasses.field(default_factory=contextlib.ExitStack)
    """Closed when it leaves."""
    idle_since: float | None = None


class Lanes:
    """Safe to share between threads. The turn is held for as long as there is any tenant."""

    def __init__(self, count: int, turn: Turn) -> None:
        self.count, self._take_turn = count, turn
        self.lingers = False
        """An idle tenant stays until another process waits for the device."""
        self._changed = threading.Condition()
        self._tenants: list[Tenant] = []
        self._wishes: list[Wish] = []
        self._turn: contextlib.ExitStack | None = None
        self._others_wait: Callable[[], bool] = lambda: False
        self._since = self._not_before = 0.0

    def take(self, wish: Wish, waiting: Callable[[], None]) -> Tenant:
        """`waiting` is called now and then, and may raise. Follow with `keep` or `evict`."""
        with self._changed:
            self._wishes.append(wish)
        try:
            while True:
                with self._changed:
                    if self._turn and (tenant := self._place(wish)):
                        self._wishes.remove(wish)
                        self._changed.notify_all()
                        return tenant
                    is_first = wish is self._wishes[0]
                    starts_turn = is_first and not self._turn and time.monotonic() > self._not_before
                    in_the_way = self._claim_idle(_GRACE_SECONDS) if is_first else None
                    if not (starts_turn or in_the_way):
                        self._changed.wait(_POLL_SECONDS)
                if starts_turn:
                    self._start_turn(waiting)
                elif in_the_way:
                    self.evict(in_the_way)
                else:
                    waiting()
        except BaseException:
            with self._changed:
                self._wishes.remove(wish)
                self._end_turn_if_empty()
            raise

    def keep(self, tenant: Tenant, width: int) -> None:
        with self._changed:
            tenant.width, tenant.idle_since = min(width, tenant.width), time.monotonic()
            is_crowded = sum(each.idle_since is not None for each in self._tenants) > _MOST_IDLE
            surplus = self._claim_idle(0) if is_crowded else None
            self._changed.notify_all()
        self._sweep_later(tenant, tenant.idle_since)
        if surplus:
            self.evict(surplus)

    def _sweep_later(self, tenant: Tenant, idle_since: float | None) -> None:
        def due() -> None:
            with self._changed:
                stays = self.lingers and not (self._turn and self._others_wait())
            if not stays:
                self.sweep(IDLE_SECONDS)
            elif idle_since and tenant.idle_since == idle_since:
                self._sweep_later(tenant, idle_since)

        timer = threading.Timer(IDLE_SECONDS, due)
        timer.daemon = True
        timer.start()

    def evict(self, tenant: Tenant) -> None:
        try:
            tenant.held.close()
        finally:
            with self._changed:
                self._tenants.remove(tenant)
                self._end_turn_if_empty()

    def sweep(self, idle_seconds: float = 0.0) -> None:
        """Evicts those that have been idle for so long."""
        while True:
            with self._changed:
                tenant = self._claim_idle(idle_seconds)
            if tenant is None:
                return
            self.evict(tenant)

    def _place(self, wish: Wish) -> Tenant | None:
        oldest = self._wishes[0]
        if (wish is not oldest and oldest.passed >= _MOST_PASSED) or self._is_due_to_yield():
            return None
        kept = next((each for each in self._tenants if each.idle_since and each.key in wish.keys), None)
        others = [each for each in self._tenants if each is not kept]
        width = self.count if wish.spreads and not others and len(self._wishes) == 1 else wish.width
        width = max(width, kept.width if kept else 0)
        if not (kept or wish is oldest) or sum(each.width for each in others) + width > self.count:
            return None
        oldest.passed += 1
        tenant = kept or Tenant(wish.keys[-1] if wish.keys else None, width)
        tenant.width, tenant.idle_since, self._tenants = width, None, [*others, tenant]
        return tenant

    def _claim_idle(self, seconds: float) -> Tenant | None:
        """The one that has been idle longest, if for so long. It keeps its lanes until it has been evicted."""
        due = time.monotonic() - seconds
        idle = [(each.idle_since, each) for each in self._tenants if each.idle_since and each.idle_since <= due]
        if not idle:
            return None
        _, tenant = min(idle, key=lambda pair: pair[0])
        tenant.idle_since = None
        return tenant

    def _is_due_to_yield(self) -> bool:
        return bool(self._tenants) and time.monotonic() > self._since + _TURN_SECONDS and self._others_wait()

    def _start_turn(self, waiting: Callable[[], None]) -> None:
        turn = contextlib.ExitStack()
        others_wait = turn.enter_context(self._take_turn(waiting))
        with self._changed:
            self._turn, self._others_wait, self._since = turn, others_wait, time.monotonic()

    def _end_turn_if_empty(self) -> None:
        if self._turn and not self._tenants:
            self._not_before = time.monotonic() + _STAND_BACK_SECONDS * self._others_wait()
            self._turn.close()
            self._turn = None
        self._changed.notify_all()
