"""Imports torch once, then forks a referee for each request.

Players descend from this process, so it must stay clean: no secret, no submission, no problem, no CUDA context, and
no torch operation, after which forked children would hang in the thread pool.
"""

import contextlib
import functools
import gc
import importlib
import os
import signal
import socket

from grader.player.main import play
from grader.referee.main import serve
from grader.wire.channel import Channel, Closed
from sandbox import linux


def main(fd: int, for_gpu: bool) -> None:
    clerk = Channel(socket.socket(fileno=fd))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    linux.adopt_orphans()
    importlib.import_module("grader.formats.native.referee.task")  # once here, and not again in most referees
    gc.freeze()  # a collection in a child would copy every page of torch's objects
    with contextlib.suppress(Closed):
        while True:
            fds = clerk.receive_fds(5)
            linux.fork(functools.partial(_become_referee, *fds))
            for each in fds:
                os.close(each)
            if for_gpu:  # after the fork, so that the first grading does not wait for it
                _preload_triton()
    os._exit(0)


@functools.cache
def _preload_triton() -> None:
    """Triton hashes its own compiler before its first build, and decides at import whether to interpret."""
    with contextlib.suppress(ImportError, AttributeError):
        importlib.import_module("triton.runtime.cache").triton_key()
        gc.freeze()


def _become_referee(link_fd: int, activity_fd: int, log_fd: int, *player_fds: int) -> None:
    os.setsid()
    linux.die_with_parent()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for fd, source in enumerate((os.open(os.devnull, os.O_RDONLY), log_fd, log_fd)):
        os.dup2(source, fd)
    linux.close_all_but((link_fd, activity_fd, *player_fds))
    for fd in (link_fd, activity_fd):
        os.set_inheritable(fd, False)
    with contextlib.suppress(Closed):
        serve(Channel(socket.socket(fileno=link_fd)), activity_fd, play, list(player_fds))
