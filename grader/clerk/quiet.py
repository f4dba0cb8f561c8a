"""Gives one of the attempts that share a device the whole of it for a while, by stopping the others' processes."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from grader.host.polling import lasts
from grader.sandbox.processes import Freezer, send

_STOP_SECONDS, _POLL_SECONDS = 10.0, 0.1
_STIRRED_SECONDS = 0.001
"""Of CPU time. The kernel counts a thread's last moments late."""


class Party:
    """The processes of one attempt: a referee with any children, and all below a sandbox's warden."""

    def __init__(
        self,
        referee: int,
        warden: int | None = None,
        *,
        is_suspect: bool = False,
        is_dismissed: Callable[[], bool] = lambda: False,
    ) -> None:
        """A suspect's referee may be a stranger's code, and can send SIGCONT. A dismissed warden kills its sandbox."""
        self._referee, self.is_suspect, self._is_dismissed = referee, is_suspect, is_dismissed
        self._freezers = [Freezer(referee, with_top=True), *([Freezer(warden)] if warden else [])]
        self.is_stopped = False
        self.was_disturbed = False
        """It was promised the device, and another party could not be stopped."""
        self.met_a_suspect = False
        """It stood still for one, or one did not stand still for it."""

    def begin_to_stop(self) -> None:
        send([self._referee], signal.SIGSTOP)

    def stop(self, deadline: float) -> None:
        """The referee first, which would otherwise wake its player after a round. Raises TimeoutError."""
        self.is_stopped = True
        for freezer in self._freezers:
            freezer.freeze(deadline)
        if lasts(self._is_ending, deadline - time.monotonic(), every=0.002):  # a context's end disturbs the clock
            raise TimeoutError

    def _is_ending(self) -> bool:
        return self._is_dismissed() and not self._freezers[-1].is_empty()

    def has_stirred(self) -> bool:
        """A sandbox that was being killed when it was stopped is gone by now, which is no stirring."""
        alive = (each for each in self._freezers if not each.is_empty())
        return self.is_suspect and any(each.stolen_seconds() > _STIRRED_SECONDS for each in alive)

    def resume(self) -> None:
        if self.is_stopped:
            self.is_stopped = False
            for freezer in reversed(self._freezers):
                freezer.thaw()


class Quiet:
    """Safe to share between threads. Each `waiting` is called now and then during a wait, and may raise."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._parties: list[Party] = []
        self._line: list[Party] = []
        """Those that want the device. The first has it."""

    @contextlib.contextmanager
    def joined(self, party: Party, waiting: Callable[[], None]) -> Iterator[None]:
        """The party may use the device only within this, and must have ended that use by its end."""
        with self._when(lambda: not self._line, waiting):
            self._parties.append(party)
        try:
            yield
        finally:
            self.give_back(party)
            with self._changed:
                self._parties.remove(party)
                party.resume()

    def take(self, party: Party, waiting: Callable[[], None]) -> None:
        """Returns once no other party runs."""
        with self._changed:
            self._line.append(party)
        with self._when(lambda: self._line[0] is party, waiting):
            running = [each for each in self._parties if each is not party and not each.is_stopped]
            for other in (each for each in self._parties if each is not party):
                other.met_a_suspect |= party.is_suspect
            for other in running:
                other.begin_to_stop()
            deadline = time.monotonic() + _STOP_SECONDS
            for other in running:
                try:
                    other.stop(deadline)
                except TimeoutError:
                    party.was_disturbed = True
            party.resume()

    def give_back(self, party: Party) -> None:
        with self._changed:
            if party in self._line:
                if party is self._line[0] and any(each.has_stirred() for each in self._parties if each is not party):
                    party.was_disturbed = party.met_a_suspect = True
                self._line.remove(party)
                for each in [] if self._line else self._parties:
                    each.resume()
                self._changed.notify_all()

    @contextlib.contextmanager
    def _when(self, condition: Callable[[], bool], waiting: Callable[[], None]) -> Iterator[None]:
        while True:
            with self._changed:
                if self._changed.wait_for(condition, _POLL_SECONDS):
                    yield
                    return
            waiting()
