"""A referee's life: fork the players while it still knows no secret, then take the assignment and report on it."""

import contextlib
import os
import pkgutil
import socket
import tempfile
import traceback
from collections.abc import Callable
from functools import partial

import msgspec
import torch

from grader.core.result import Verdict
from grader.errors import ProblemError, UsageError
from grader.host.gpus import Gpu
from grader.referee import host
from grader.referee.building import watch_build
from grader.referee.checking.reference import DeviceBroken
from grader.referee.grading import grade
from grader.referee.link import HARNESS_SECONDS, Link, NeedsBuild
from grader.referee.neighbours import Neighbours
from grader.referee.preparation import Setting
from grader.referee.task import Task
from grader.referee.watch import Watch
from grader.wire.channel import Channel
from grader.wire.protocol import Assignment, Judgement, Setup
from sandbox import Box, Policy, SandboxError


def serve(clerk: Channel, activity_fd: int, play: Callable[..., None], player_fds: list[int]) -> None:
    """`play` runs in each sandbox. `player_fds` hold the submission and its compile cache. They pass through unread."""
    clerk.send({"pid": os.getpid()})
    setup = msgspec.convert(clerk.receive(), Setup)
    os.environ["CUDA_VISIBLE_DEVICES"] = setup.gpu or ""
    players = []
    if setup.policy:
        policy = msgspec.convert(setup.policy, Policy)
        players = [_fork_player(policy, play, fds) for fds in ([player_fds, []] if setup.spare else [player_fds])]
    assignment = msgspec.convert(clerk.receive(), Assignment)
    _leave_the_users_files(assignment)
    key_exposed = host.hide_key(assignment.key)
    limits, timeout = assignment.problem.limits, assignment.options.timeout
    longest_wait = max(timeout or limits.build_seconds, timeout or limits.run_seconds, HARNESS_SECONDS)
    watch = Watch(activity_fd, limits.problem_seconds, 2 * longest_wait + HARNESS_SECONDS)
    load_task = partial(_load_task, assignment, watch, torch.device("cuda:0" if setup.gpu else "cpu"))
    try:
        if assignment.inspector:
            inspected = pkgutil.resolve_name(assignment.inspector)(load_task(), watch.doing)
            judgement = Judgement(verdict=Verdict.ACCEPTED, message="", inspected=inspected)
        elif assignment.build_run:
            judgement = watch_build(players[0], assignment, assignment.build_run)
        else:
            gpu = Gpu(setup.gpu) if setup.gpu else None
            setting = Setting(
                assignment=assignment,
                timed=setup.timed,
                gpu=gpu,
                neighbours=Neighbours(gpu) if gpu else None,
                player=players[0],
                spare=players[1] if setup.spare else None,
                watch=watch,
                report=lambda step: clerk.send({"progress": step}),
            )
            judgement = grade(setting, load_task)
    except NeedsBuild as asked:
        judgement = Judgement(verdict=Verdict.GRADER_ERROR, message="", needs_build_after=asked.seconds_spent)
    except DeviceBroken:
        judgement = Judgement(verdict=Verdict.GRADER_ERROR, message="", needs_own_inputs=True)
    except UsageError as error:
        judgement = Judgement(verdict=Verdict.GRADER_ERROR, message=str(error), bad_usage=True)
    except ProblemError as error:
        judgement = Judgement(verdict=Verdict.PROBLEM_ERROR, message=str(error))
    except SandboxError as error:
        judgement = Judgement(verdict=Verdict.GRADER_ERROR, message=f"{error}. Run `grade doctor`.")
    except Exception as error:
        message = f"The referee failed: {type(error).__name__}: {error}"
        judgement = Judgement(verdict=Verdict.GRADER_ERROR, message=message, log=traceback.format_exc())
    _kill(players[:1])
    clerk.send({"judgement": host.with_exposed_key(judgement, key_exposed)})
    _kill(players[1:])  # the spare ran no submission, so it may die alongside this process, which is quicker


def _kill(players: list[Link]) -> None:
    for player in players:
        with contextlib.suppress(SandboxError):
            player.kill()


def _fork_player(policy: Policy, play: Callable[..., None], fds: list[int]) -> Link:
    ours, theirs = socket.socketpair()
    link_fd = theirs.detach()
    return Link(Box(policy, partial(play, link_fd, *fds), (link_fd, *fds)), Channel(ours), policy)


def _leave_the_users_files(assignment: Assignment) -> None:
    """The problem's code is trusted with the answers, but has no need of the user's folders."""
    os.environ.update(HOME=assignment.folder, TRITON_HOME=assignment.folder, TMPDIR=assignment.folder, USER="referee")
    os.chdir(assignment.folder)
    tempfile.tempdir = None


def _load_task(assignment: Assignment, watch: Watch, device: torch.device) -> Task:
    with watch.doing("loading the problem"):
        task: Task = pkgutil.resolve_name(assignment.problem.task)(assignment.problem, device)
    return task
