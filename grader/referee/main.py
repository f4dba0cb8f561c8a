"""A referee's life: fork the players while it still knows no secret, then take the job and report on it."""

import contextlib
import os
import pkgutil
import socket
import tempfile
import traceback
from functools import partial
from pathlib import Path

import torch

from grader import codec
from grader.channel import Channel
from grader.errors import ProblemError, UsageError
from grader.gpus import Gpu
from grader.player.harness import play
from grader.protocol import Findings, Job, Setup
from grader.referee.link import HARNESS_SECONDS, Link
from grader.referee.match import Match
from grader.referee.task import Task
from grader.referee.watch import Watch
from grader.result import Verdict
from sandbox import Box, Policy, SandboxError, landlock


def serve(clerk: Channel, status_fd: int, player_fds: list[int]) -> None:
    """`player_fds` hold the submission and its compile cache. They pass through here unread."""
    clerk.send({"pid": os.getpid()})
    setup = codec.load(Setup, clerk.receive())
    os.environ["CUDA_VISIBLE_DEVICES"] = setup.gpu or ""
    players = []
    if setup.policy:
        policy = codec.load(Policy, setup.policy)
        players = [_fork_player(policy, fds) for fds in ([player_fds, []] if setup.spare else [player_fds])]
    job = codec.load(Job, clerk.receive())
    _settle_in(job)
    limits, timeout = job.problem.limits, job.options.timeout
    longest_wait = max(timeout or limits.build_seconds, timeout or limits.run_seconds, HARNESS_SECONDS)
    watch = Watch(status_fd, limits.problem_seconds, 2 * longest_wait + HARNESS_SECONDS)
    load_task = partial(_load_task, job, watch, torch.device("cuda:0" if setup.gpu else "cpu"))
    try:
        if job.inspector:
            inspected = pkgutil.resolve_name(job.inspector)(load_task(), job.arguments, watch.doing)
            findings = Findings(verdict=Verdict.ACCEPTED, message="", inspected=inspected)
        else:
            gpu = Gpu(setup.gpu) if setup.gpu else None
            findings = Match(job, gpu, players, watch, lambda step: clerk.send({"progress": step})).judge(load_task)
    except UsageError as error:
        findings = Findings(verdict=Verdict.GRADER_ERROR, message=str(error), bad_usage=True)
    except ProblemError as error:
        findings = Findings(verdict=Verdict.PROBLEM_ERROR, message=str(error))
    except SandboxError as error:
        findings = Findings(verdict=Verdict.GRADER_ERROR, message=f"{error}. Run `grade doctor`.")
    except Exception as error:
        message = f"The referee failed: {type(error).__name__}: {error}"
        findings = Findings(verdict=Verdict.GRADER_ERROR, message=message, log=traceback.format_exc())
    for player in players:
        with contextlib.suppress(SandboxError):
            player.kill()
    clerk.send({"findings": findings})


def _fork_player(policy: Policy, fds: list[int]) -> Link:
    ours, theirs = socket.socketpair()
    link_fd = theirs.detach()
    return Link(Box(policy, partial(play, link_fd, *fds), (link_fd, *fds)), Channel(ours), policy)


def _settle_in(job: Job) -> None:
    """The problem's code is trusted with the answers, but has no need of the key or of the user's folders."""
    os.environ.update(HOME=job.folder, TRITON_HOME=job.folder, TMPDIR=job.folder, USER="referee")
    os.chdir(job.folder)
    tempfile.tempdir = None
    if job.key:
        with contextlib.suppress(OSError):  # where the host has no Landlock
            landlock.hide(Path(job.key))


def _load_task(job: Job, watch: Watch, device: torch.device) -> Task:
    with watch.doing("loading the problem"):
        task: Task = pkgutil.resolve_name(job.problem.task)(job.problem, device)
    return task
