"""Runs one referee: assigns its work, follows its progress, ends it if it hangs, and leaves no process behind."""

import contextlib
import dataclasses
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import Any

import msgspec
import psutil

from grader.clerk.launch import Launcher, tail
from grader.core import memfd
from grader.core.result import Progress, Verdict
from grader.errors import UsageError
from grader.host.gpus import Gpu
from grader.host.scratch import scratch_folder
from grader.wire.channel import Channel, Closed
from grader.wire.protocol import Activity, Assignment, Judgement, Setup

STARTING_SECONDS = 600.0
"""Importing torch from a cold network disk can take minutes."""
_POLL_SECONDS, _EXIT_SECONDS = 0.1, 30.0
SUSPENDED_SECONDS = 3.0
"""A poll that takes this long was stopped with its machine or its job, while the clock of the time limits ran on."""


class _Hung(Exception):
    pass


def anonymous_file(stack: contextlib.ExitStack, name: str) -> int:
    fd = memfd.create(name)
    stack.callback(os.close, fd)
    return fd


def supervise(
    launcher: Launcher,
    setup: Setup,
    assignment: Assignment,
    player_fds: tuple[int, int],
    tick: Callable[[Progress | None], None],
) -> Judgement:
    """`tick` is called for each step, and with None while nothing happens. It may raise, to cancel."""
    judgement = _follow(launcher, setup, assignment, player_fds, tick)
    return excuse_for_unseen_user(judgement, Gpu(setup.gpu)) if setup.gpu and setup.timed else judgement


def excuse_for_unseen_user(judgement: Judgement, gpu: Gpu) -> Judgement:
    """A program that started in another container can cause these verdicts, and the referee cannot see it.

    Every process of the grading is gone by now, so what still holds the card cannot be the submission.
    """
    doubtful = judgement.verdict in (Verdict.RULE_VIOLATION, Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT)
    if not doubtful or judgement.host.other_gpu_processes or not gpu.has_unseen_user():
        return judgement
    return dataclasses.replace(
        judgement,
        verdict=Verdict.GRADER_ERROR,
        message="Another program is using the GPU (it started in another container). Stop it and grade again.",
        cases=tuple(case for case in judgement.cases if case.verdict is Verdict.ACCEPTED),
        complete=False,
        replay_seed=None,
        host=dataclasses.replace(judgement.host, other_gpu_processes=1),
    )


def _follow(
    launcher: Launcher,
    setup: Setup,
    assignment: Assignment,
    player_fds: tuple[int, int],
    tick: Callable[[Progress | None], None],
) -> Judgement:
    suspended = 0.0
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        activity_fd, log_fd = anonymous_file(stack, "activity"), anonymous_file(stack, "referee-log")
        Activity("the referee", Verdict.GRADER_ERROR, STARTING_SECONDS).write(activity_fd)
        ours, theirs = socket.socketpair()
        channel = Channel(stack.enter_context(ours))
        with theirs:
            launcher_died = launcher.fork_referee([theirs.fileno(), activity_fd, log_fd, *player_fds])

        def poll() -> dict[str, Any] | None:
            nonlocal suspended
            start = time.monotonic()
            message = channel.receive(start + _POLL_SECONDS)
            if (seconds := time.monotonic() - start) > SUSPENDED_SECONDS:
                suspended += seconds
            return message

        def listen() -> dict[str, Any]:
            while (message := poll()) is None:
                tick(None)
                if launcher_died(0):  # gVisor keeps the socket open if the launcher never received it
                    raise Closed
                if (activity := Activity.read(activity_fd)) and time.monotonic() > activity.since + activity.seconds:
                    raise _Hung
            return message

        try:
            stack.callback(_end, psutil.Process(listen()["pid"]))
            for message in (setup, dataclasses.replace(assignment, folder=folder)):
                channel.send(message, time.monotonic() + STARTING_SECONDS)
            while "judgement" not in (reply := listen()):
                tick(msgspec.convert(reply["progress"], Progress))
        except (_Hung, Closed, TimeoutError, psutil.NoSuchProcess) as error:
            if launcher_died(0.2):
                why = "The launcher died, or the grader was closed."
                return Judgement(verdict=Verdict.GRADER_ERROR, message=why, log=launcher.last_words())
            if suspended and isinstance(error, _Hung):
                return _was_suspended(suspended)
            return _blame_for_silence(activity_fd, isinstance(error, _Hung), tail(log_fd))
        judgement = msgspec.convert(reply["judgement"], Judgement)
        if judgement.bad_usage:
            raise UsageError(judgement.message)
        if suspended and judgement.verdict is Verdict.TIME_LIMIT:
            return _was_suspended(suspended)
        if judgement.verdict is Verdict.PROBLEM_ERROR:  # its author wants to see what the problem printed
            return dataclasses.replace(judgement, log=tail(log_fd))
        return judgement


def _was_suspended(seconds: float) -> Judgement:
    message = f"Time ran out, but the grader was suspended for {seconds:.0f} s of it. Grade again."
    return Judgement(verdict=Verdict.GRADER_ERROR, message=message)


def _blame_for_silence(activity_fd: int, hung: bool, log: str) -> Judgement:
    activity = Activity.read(activity_fd) or Activity("the referee", Verdict.GRADER_ERROR, 0)
    fate = f"did not finish within {activity.seconds:g} s" if hung else "crashed its process"
    return Judgement(
        verdict=activity.verdict, message=f"{activity.place[:1].upper()}{activity.place[1:]} {fate}.", log=log
    )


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
