"""A referee's life: one assignment, and a report on each player that it is given for it."""

import contextlib
import os
import pkgutil
import socket
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from grader.core.problem import Limits
from grader.core.result import Verdict
from grader.errors import ProblemError, UsageError
from grader.referee import host
from grader.referee.attempt import Attempt
from grader.referee.building import watch_build
from grader.referee.checking.reference import DeviceBroken
from grader.referee.grading import grade
from grader.referee.link import HARNESS_SECONDS, Link, NeedsBuild
from grader.referee.memory.room import NeedsRoom
from grader.referee.preparation import Referee, load_task
from grader.referee.watch import Watch
from grader.sandbox import Box, Policy, SandboxError
from grader.wire import protocol
from grader.wire.channel import Channel
from grader.wire.protocol import Building, Ending, Inspecting, Judged, Judgement, Seat


def serve(clerk: Channel, activity_fd: int, assignment: protocol.Assignment, folder: str) -> None:
    """`folder` is the referee's own, to work in."""
    _leave_the_users_files(folder)
    limits = Limits() if isinstance(assignment, Building) else assignment.problem.limits
    watch = Watch(activity_fd, limits.problem_seconds, 2 * limits.build_seconds + HARNESS_SECONDS)
    if isinstance(assignment, Building):
        with _seated(clerk, watch) as (seat, [player]):
            ending = _ending(lambda: Judged(watch_build(player, seat, assignment.run)))
        clerk.send(ending)
        return
    os.environ["CUDA_VISIBLE_DEVICES"] = assignment.gpu or ""
    key_exposed = host.hide_key(assignment.key)
    if isinstance(assignment, Inspecting):
        clerk.send(_ending(partial(_inspect, assignment, watch)))
        return
    referee = Referee(assignment, watch, clerk)
    while True:
        with _seated(clerk, watch) as (seat, players):
            ending = _ending(partial(_judge, referee, Attempt.of(referee, seat, *players), key_exposed))
        clerk.send(ending)


def _inspect(assignment: Inspecting, watch: Watch) -> Ending:
    task = load_task(assignment.problem, on_gpu=assignment.gpu is not None, watch=watch)
    return protocol.Inspected(pkgutil.resolve_name(assignment.inspector)(task, watch.doing))


def _judge(referee: Referee, attempt: Attempt, key_exposed: str | None) -> Ending:
    return referee.account_of(host.with_exposed_key(grade(referee, attempt), key_exposed))


@contextlib.contextmanager
def _seated(clerk: Channel, watch: Watch) -> Iterator[tuple[Seat, list[Link]]]:
    """The submission's player is dead afterwards. The clerk ends the spare, which ran nothing, while it goes on."""
    seat = msgspec.convert(clerk.receive(), Seat)
    policy = msgspec.convert(seat.policy, Policy)
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            watch.waiting(2 * max(seat.build_seconds, seat.run_seconds, HARNESS_SECONDS) + HARNESS_SECONDS)
        )
        sockets = [stack.enter_context(socket.socket(fileno=fd)) for fd in clerk.receive_fds(4)]
        for each in sockets:
            each.set_inheritable(False)
        pairs = zip(sockets[::2], sockets[1::2], strict=True)
        players = [Link(Box(control), Channel(link), policy) for control, link in pairs]
        yield seat, players
        with contextlib.suppress(SandboxError):
            players[0].kill()


def _ending(work: Callable[[], Ending]) -> Ending:
    verdict, log = Verdict.GRADER_ERROR, ""
    try:
        return work()
    except NeedsBuild as asked:
        return protocol.WantsBuild(asked.seconds_spent)
    except NeedsRoom as asked:
        return protocol.WantsRoom(asked.needs_bytes)
    except DeviceBroken:
        return protocol.WantsOwnInputs()
    except UsageError as error:
        return protocol.BadUsage(str(error))
    except ProblemError as error:
        verdict, message = Verdict.PROBLEM_ERROR, str(error)
    except SandboxError as error:
        message = f"{error}. Run `grade doctor`."
    except Exception as error:
        message, log = f"The referee failed: {type(error).__name__}: {error}", traceback.format_exc()
    return Judged(Judgement(verdict=verdict, message=message, log=log))


def _leave_the_users_files(folder: str) -> None:
    """The problem's code is trusted with the answers, but has no need of the user's folders."""
    os.environ.update(HOME=folder, TRITON_HOME=folder, TMPDIR=folder, USER="referee")
    os.chdir(folder)
    tempfile.tempdir = None
