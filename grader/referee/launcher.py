"""Imports torch once, then forks a referee, or the warden of a referee or a player, for each request.

Players descend from this process, so it must stay clean: no secret, no submission, no problem, no CUDA context, and
no torch operation, after which forked children would hang in the thread pool. So a request is only a role and some
descriptors, which the child reads.
"""

import contextlib
import functools
import gc
import importlib
import os
import signal
import socket

import msgspec

from grader.player.main import play
from grader.referee.main import serve
from grader.sandbox import Policy, guests, linux
from grader.sandbox.warden import Warden
from grader.wire.channel import Channel, Closed
from grader.wire.protocol import Assignment, Grading, Inspecting

_MOST_FDS = 8


def main(fd: int, for_gpu: bool) -> None:
    clerk = Channel(socket.socket(fileno=fd))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    linux.adopt_orphans()
    importlib.import_module("grader.formats.native.referee.task")  # once here, and not again in most referees
    gc.freeze()  # a collection in a child would copy every page of torch's objects
    with contextlib.suppress(Closed):
        while request := clerk.receive():
            pid_fd, *fds = clerk.receive_fds(_MOST_FDS)
            os.write(pid_fd, b"%d" % linux.fork(functools.partial(_become, request["role"], *fds)))
            linux.close_each([pid_fd, *fds])
            if for_gpu and not clerk.has_news():  # after the forks, so that the first grading does not wait for it
                _preload_triton()
    os._exit(0)


@functools.cache
def _preload_triton() -> None:
    """Triton hashes its own compiler before its first build, and decides at import whether to interpret."""
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("triton.runtime.cache").triton_key()
        gc.freeze()


def _become(role: str, brief_fd: int, *fds: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    brief = os.pread(brief_fd, os.fstat(brief_fd).st_size, 0)
    linux.close_all_but(fds)
    match role:
        case "referee":
            os.setsid()
            linux.die_with_parent()
            _referee(*msgspec.json.decode(brief, type=tuple[Assignment, str]), *fds)
        case "confined referee":
            _guard_referee(brief, *fds)
        case "player":
            _guard_player(brief, (), *fds)
        case "guest player":
            _guard_player(brief, fds[:2], *fds[2:])


def _guard_player(policy: bytes, keeper: tuple[int, ...], control_fd: int, *player_fds: int) -> None:
    target, control = functools.partial(play, *player_fds), socket.socket(fileno=control_fd)
    Warden(msgspec.json.decode(policy, type=Policy), target, player_fds, control, keeper).run()


def _guard_referee(brief: bytes, control_fd: int, *fds: int) -> None:
    assignment, policy = msgspec.json.decode(brief, type=tuple[Grading | Inspecting, Policy])

    def target() -> None:
        with socket.socket(fileno=os.dup(fds[0])) as link:
            socket.send_fds(link, [b"."], namespaces := guests.open_namespaces())
        linux.close_each(namespaces)
        _referee(msgspec.structs.replace(assignment, key=None), os.getcwd(), *fds)  # there is no key here to hide

    Warden(policy, target, fds, socket.socket(fileno=control_fd)).run()


def _referee(assignment: Assignment, folder: str, link_fd: int, activity_fd: int, log_fd: int) -> None:
    for fd in (1, 2):
        os.dup2(log_fd, fd)
    os.close(log_fd)
    for fd in (link_fd, activity_fd):
        os.set_inheritable(fd, False)
    with contextlib.suppress(Closed):
        serve(Channel(socket.socket(fileno=link_fd)), activity_fd, assignment, folder)
