"""Runs one referee: hands it the job, follows its progress, ends it if it hangs, and leaves no process behind."""

import contextlib
import dataclasses
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from typing import Any

import psutil

from grader import codec
from grader.channel import Channel, Closed
from grader.clerk.launch import Launcher, tail
from grader.errors import UsageError
from grader.protocol import Findings, Job, Setup, Status
from grader.result import Progress, Verdict

STARTING_SECONDS = 600.0
"""Importing torch from a cold network disk can take minutes."""
_POLL_SECONDS, _EXIT_SECONDS = 0.1, 30.0


class _Hung(Exception):
    pass


def anonymous_file(stack: contextlib.ExitStack, name: str) -> int:
    fd = os.memfd_create(name)
    stack.callback(os.close, fd)
    return fd


def hear(
    launcher: Launcher,
    setup: Setup,
    job: Job,
    player_fds: tuple[int, int],
    tick: Callable[[Progress | None], None],
) -> Findings:
    """`tick` is called for each step, and with None while nothing happens. It may raise, to cancel."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="referee-", ignore_cleanup_errors=True))
        status_fd, log_fd = anonymous_file(stack, "status"), anonymous_file(stack, "referee-log")
        Status("the referee", Verdict.GRADER_ERROR, STARTING_SECONDS).write(status_fd)
        ours, theirs = socket.socketpair()
        channel = Channel(stack.enter_context(ours))
        with theirs:
            launcher_died = launcher.fork_referee([theirs.fileno(), status_fd, log_fd, *player_fds])

        def listen() -> dict[str, Any]:
            while (message := channel.receive(time.monotonic() + _POLL_SECONDS)) is None:
                tick(None)
                if (status := Status.read(status_fd)) and time.monotonic() > status.since + status.seconds:
                    raise _Hung
            return message

        try:
            stack.callback(_end, psutil.Process(listen()["pid"]))
            for message in (setup, dataclasses.replace(job, folder=folder)):
                channel.send(message, time.monotonic() + STARTING_SECONDS)
            while "findings" not in (reply := listen()):
                tick(codec.load(Progress, reply["progress"]))
        except (_Hung, Closed, TimeoutError, psutil.NoSuchProcess) as error:
            if launcher_died():
                why = "The launcher died, or the grader was closed."
                return Findings(verdict=Verdict.GRADER_ERROR, message=why, log=launcher.last_words())
            return _post_mortem(status_fd, isinstance(error, _Hung), tail(log_fd))
        findings = codec.load(Findings, reply["findings"])
        if findings.bad_usage:
            raise UsageError(findings.message)
        if findings.verdict is Verdict.PROBLEM_ERROR:  # its author wants to see what the problem printed
            return dataclasses.replace(findings, log=tail(log_fd))
        return findings


def _post_mortem(status_fd: int, hung: bool, log: str) -> Findings:
    status = Status.read(status_fd) or Status("the referee", Verdict.GRADER_ERROR, 0)
    fate = f"did not finish within {status.seconds:g} s" if hung else "crashed its process"
    return Findings(verdict=status.verdict, message=f"{status.place[:1].upper()}{status.place[1:]} {fate}.", log=log)


def _end(referee: psutil.Process) -> None:
    """The wardens have sessions of their own: they see the referee die, kill their boxes, and clean up."""
    family = [referee]
    with contextlib.suppress(psutil.Error, OSError):
        family += referee.children(recursive=True)
        if referee.is_running():
            os.killpg(referee.pid, signal.SIGKILL)
    deadline = time.monotonic() + _EXIT_SECONDS
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
