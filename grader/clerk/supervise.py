"""The clerk's hold on one referee: it follows its progress, ends it if it hangs, and leaves no process behind."""

import contextlib
import dataclasses
import os
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from grader.clerk.launch import Child, Launcher, anonymous_file, tail
from grader.clerk.players import PlayerProcess
from grader.core import memfd
from grader.core.result import Progress, Verdict
from grader.errors import UsageError
from grader.host.scratch import scratch_folder
from grader.wire import archive, protocol
from grader.wire.channel import TRUSTED_LIMIT, Channel, Closed
from grader.wire.protocol import Activity, Assignment, Ending, Judged, Judgement, Report, Seat

Tick = Callable[[Progress | None], None]
"""Called for each step, and with None while nothing happens. It may raise, to cancel."""

STARTING_SECONDS = 600.0
"""Importing torch from a cold network disk can take minutes."""
_POLL_SECONDS = 0.1
_ACTIVITY_FILE_BYTES = 4096
SUSPENDED_SECONDS = 3.0
"""A poll that takes this long was stopped with its machine or its job, while the clock of the time limits ran on."""


class _Hung(Exception):
    pass


class RefereeProcess:
    """Making one returns at once. Close it however it ends."""

    is_confined = False
    _most_bytes, _patience = TRUSTED_LIMIT, STARTING_SECONDS
    """The longest message, and the seconds that it has to take a seat."""

    def __init__(self, launcher: Launcher, assignment: Assignment) -> None:
        self._launcher, self._suspended, self.attempts = launcher, 0.0, 0
        self._measured: protocol.Measured | None = None
        with contextlib.ExitStack() as stack:
            self._activity_fd = memfd.create_fixed("activity", _ACTIVITY_FILE_BYTES)
            stack.callback(os.close, self._activity_fd)
            self._log_fd = anonymous_file(stack, "referee-log")
            Activity("the referee", Verdict.GRADER_ERROR, STARTING_SECONDS).write(self._activity_fd)
            ours, theirs = socket.socketpair()
            self._channel = Channel(stack.enter_context(ours))
            with theirs:
                self.child = self._fork(stack, assignment, [theirs.fileno(), self._activity_fd, self._log_fd])
            self._stack = stack.pop_all()

    def _fork(self, stack: contextlib.ExitStack, assignment: Assignment, fds: list[int]) -> Child:
        return self._launcher.fork("referee", (assignment, stack.enter_context(scratch_folder())), fds)

    def pid(self, tick: Tick) -> int:
        """Waits for it to start. To stop this process and all below it is to stop the referee."""
        return self.child.pid(tick)

    def start_player(self, policy: dict[str, Any], files: tuple[int, ...]) -> PlayerProcess:
        return PlayerProcess(self._launcher, policy, files)

    def rest(self) -> bool:
        """Until it is followed again. False if it will not, and so cannot be kept."""
        return True

    def close(self) -> None:
        with self._stack:
            self.child.see_off(kill=True)

    def follow(
        self,
        tick: Tick,
        seat: Seat | None = None,
        players: Sequence[PlayerProcess] = (),
        grant: Callable[[bool], None] = lambda wanted: None,
    ) -> Ending:
        """`grant` gives the referee its device to itself, or takes that back. Raises `UsageError` for a bad request."""
        self._suspended, self.attempts = 0.0, self.attempts + 1
        if self.attempts > 1:  # what the problem printed of the last submission is not for this one's result
            archive.overwrite(self._log_fd, b"")
            os.lseek(self._log_fd, 0, os.SEEK_SET)
        try:
            if seat:
                self._channel.send(seat, deadline := time.monotonic() + self._patience)
                self._channel.send_fds([fd for player in players for fd in player.fds()], deadline)
                for player in players:
                    player.handed_over()
            while isinstance(report := self._listen(tick), protocol.Stepped | protocol.Claims):
                if isinstance(report, protocol.Stepped):
                    tick(report.step)
                    continue
                grant(report.device)
                if report.device:
                    self._channel.send(report, time.monotonic() + _POLL_SECONDS)
        except (_Hung, Closed, TimeoutError) as error:
            return Judged(self._blame_for_silence(hung=isinstance(error, _Hung)))
        match report:
            case protocol.BadUsage(message):
                raise UsageError(message)
            case Judged() if self.child.launcher_died(0):  # a confined referee may live to see its player go with it
                return Judged(self._blame_for_silence(hung=False))
            case Judged(Judgement(verdict=Verdict.TIME_LIMIT)) if self._suspended:
                return Judged(self._was_suspended())
            case Judged(Judgement(verdict=Verdict.PROBLEM_ERROR) as judgement):  # its author wants what it printed
                return Judged(dataclasses.replace(judgement, log=tail(self._log_fd)))
            case Judged():
                return msgspec.structs.replace(report, card=self._measured.card if self._measured else None)
        return report

    def _listen(self, tick: Tick) -> protocol.Stepped | protocol.Claims | Ending:
        while True:
            start = time.monotonic()
            self._check_time()
            message = self._channel.receive(start + _POLL_SECONDS, self._most_bytes)
            if (seconds := time.monotonic() - start) > SUSPENDED_SECONDS:
                self._suspended += seconds
            if message is not None:
                if not isinstance(report := self._read(message), protocol.Measured):
                    return report
                self._measured = self._measured or report  # any later one is the problem's word
            tick(None)
            if self.child.launcher_died(0):  # gVisor keeps the socket open if the launcher never received it
                raise Closed
            if (activity := Activity.read(self._activity_fd)) and time.monotonic() > activity.since + activity.seconds:
                raise _Hung

    def _read(self, message: dict[str, Any]) -> Report:
        report: Report = msgspec.convert(message, Report)
        return report

    def _check_time(self) -> None:
        """A trusted referee says in its activity file how long it may take."""

    def _was_suspended(self) -> Judgement:
        message = f"Time ran out, but the grader was suspended for {self._suspended:.0f} s of it. Grade again."
        return Judgement(verdict=Verdict.GRADER_ERROR, message=message)

    def _blame_for_silence(self, *, hung: bool) -> Judgement:
        if self.child.launcher_died(0.2):
            why = "The launcher died, or the grader was closed."
            return Judgement(verdict=Verdict.GRADER_ERROR, message=why, log=self._launcher.last_words())
        if self._suspended and hung:
            return self._was_suspended()
        activity = Activity.read(self._activity_fd) or Activity("the referee", Verdict.GRADER_ERROR, 0)
        fate = f"did not finish within {activity.seconds:g} s" if hung else "crashed its process"
        message = f"{activity.place[:1].upper()}{activity.place[1:]} {fate}."
        return Judgement(verdict=activity.verdict, message=message, log=tail(self._log_fd))
