"""A player's life: take an order, carry it out, reply, until the referee hangs up."""

import contextlib
import os
import socket
import sys

import grader.arena.gradients
import grader.arena.models  # noqa: F401  (drivers import these, and the sandbox may not see the grader's files)
from grader.arena import cuda
from grader.player import failure, workspace
from grader.player.builder import build
from grader.player.harness import Harness
from grader.wire import orders
from grader.wire.channel import Channel, Closed


def play(link_fd: int, *file_fds: int) -> None:
    """The sandbox's target. The spare player, which only calibrates, is given no files."""
    with contextlib.suppress(Closed):
        _serve(Channel(socket.socket(fileno=link_fd)), workspace.Files(*file_fds) if file_fds else None)


def _serve(channel: Channel, files: workspace.Files | None) -> None:
    pid, on_gpu, harness = os.getpid(), False, None
    while message := channel.receive():
        reply = {"type": "idle"}
        try:
            match order := orders.read_order(message):
                case orders.Start(on_gpu=on_gpu):
                    channel.stays_awake = on_gpu
                    _start(order)
                case orders.Build() if files:
                    build(order, files)
                case orders.Attach() if harness is None:
                    harness = Harness(channel, on_gpu, order, files)
                case _:
                    assert harness
                    reply |= harness.obey(order) or {}
        except Closed:
            raise
        except BaseException as error:  # SystemExit too: the submission called sys.exit
            source = harness.loaded.source if harness and harness.loaded else None
            reply = {"type": "failed", **failure.describe(error, source)}
        if os.getpid() != pid:  # a child that the submission forked has returned into our loop
            return
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        channel.send(reply)


def _start(order: orders.Start) -> None:
    workspace.prepare(interpret_triton=not order.on_gpu)
    if order.on_gpu:
        cuda.load_driver()
        if not order.spare:
            cuda.start()
