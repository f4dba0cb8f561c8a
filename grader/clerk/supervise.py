"""The clerk's hold on one referee: it follows its progress, ends it if it hangs, and leaves no process behind."""

import contextlib
import dataclasses
import os
import signal
import socket
import time
from collections.abc import Callable, Sequence

import msgspec
import psutil

from grader.clerk.launch import EXIT_SECONDS, Launcher, anonymous_file, tail
from grader.clerk.players import PlayerProcess
from grader.core.result import Progress, Verdict
from grader.errors import UsageError
from grader.host.scratch import scratch_folder
from grader.wire import protocol
from grader.wire.channel import Channel, Closed
from grader.wire.protocol import Activity, Assignment, Ending, Judged, Judgement, Report, Seat

Tick = Callable[[Progress | None], None]
"""Called for each step, and with None while nothing happens. It may raise, to cancel."""

STARTING_SECONDS = 600.0
"""Importing torch from a cold network disk can take minutes."""
_POLL_SECONDS = 0.1
SUSPENDED_SECONDS = 3.0
"""A poll that takes this long was stopped with its machine or its job, while the clock of the time limits ran on."""


class _Hung(Exception):
    pass


class RefereeProcess:
    """Making one returns at once. Close it however it ends."""

    def __init__(self, launcher: Launcher, assignment: Assignment) -> None:
        self._launcher, self._suspended = launcher, 0.0
        self._process: psutil.Process | None = None
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(scratch_folder())
            self._activity_fd, self._log_fd = anonymous_file(stack, "activity"), anonymous_file(stack, "referee-log")
            Activity("the referee", Verdict.GRADER_ERROR, STARTING_SECONDS).write(self._activity_fd)
            ours, theirs = socket.socketpair()
            self._channel = Channel(stack.enter_context(ours))
            with theirs:
                fds = [theirs.fileno(), self._activity_fd, self._log_fd]
                self._launcher_died = launcher.fork("referee", (assignment, folder), fds)
            self._stack = stack.pop_all()

    def close(self) -> None:
        """One that has not yet said who it is ends by itself, when it finds its socket closed."""
        with self._stack:
            if self._process:
                _end(self._process)

    def follow(self, tick: Tick, seat: Seat | None = None, players: Sequence[PlayerProcess] = ()) -> Ending:
        """Raises `UsageError` where the referee finds the request at fault."""
        self._suspended = 0.0
        try:
            if self._process is None:
                started = self._listen(tick)
                assert isinstance(started, protocol.Started)
                self._process = psutil.Process(started.pid)
            if seat:
                self._channel.send(seat, time.monotonic() + STARTING_SECONDS)
                self._channel.send_fds([fd for player in players for fd in player.fds()])
                for player in players:
                    player.handed_over()
            while isinstance(report := self._listen(tick), protocol.Stepped):
                tick(report.step)
        except (_Hung, Closed, TimeoutError, psutil.NoSuchProcess) as error:
            return Judged(self._blame_for_silence(hung=isinstance(error, _Hung)))
        assert not isinstance(report, protocol.Started)
        match report:
            case protocol.BadUsage(message):
                raise UsageError(message)
            case Judged(Judgement(verdict=Verdict.TIME_LIMIT)) if self._suspended:
                return Judged(self._was_suspended())
            case Judged(Judgement(verdict=Verdict.PROBLEM_ERROR) as judgement):  # its author wants what it printed
                return Judged(dataclasses.replace(judgement, log=tail(self._log_fd)))
        return report

    def _listen(self, tick: Tick) -> Report:
        while True:
            start = time.monotonic()
            message = self._channel.receive(start + _POLL_SECONDS)
            if (seconds := time.monotonic() - start) > SUSPENDED_SECONDS:
                self._suspended += seconds
            if message is not None:
                report: Report = msgspec.convert(message, Report)
                return report
            tick(None)
            if self._launcher_died(0):  # gVisor keeps the socket open if the launcher never received it
                raise Closed
            if (activity := Activity.read(self._activity_fd)) and time.monotonic() > activity.since + activity.seconds:
                raise _Hung

    def _was_suspended(self) -> Judgement:
        message = f"Time ran out, but the grader was suspended for {self._suspended:.0f} s of it. Grade again."
        return Judgement(verdict=Verdict.GRADER_ERROR, message=message)

    def _blame_for_silence(self, *, hung: bool) -> Judgement:
        if self._launcher_died(0.2):
            why = "The launcher died, or the grader was closed."
            return Judgement(verdict=Verdict.GRADER_ERROR, message=why, log=self._launcher.last_words())
        if self._suspended and hung:
            return self._was_suspended()
        activity = Activity.read(self._activity_fd) or Activity("the referee", Verdict.GRADER_ERROR, 0)
        fate = f"did not finish within {activity.seconds:g} s" if hung else "crashed its process"
        message = f"{activity.place[:1].upper()}{activity.place[1:]} {fate}."
        return Judgement(verdict=activity.verdict, message=message, log=tail(self._log_fd))


def _end(referee: psutil.Process) -> None:
    family = [referee]
    with contextlib.suppress(psutil.Error, OSError):
        family += referee.children(recursive=True)
        if referee.is_running():
            os.killpg(referee.pid, signal.SIGKILL)
    deadline = time.monotonic() + EXIT_SECONDS
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
