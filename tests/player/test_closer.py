"""The thread that closes a round, with a write to a pipe in the place of the done flag."""

import ctypes
import os
import socket

import pytest

from grader.player import closer
from grader.wire.channel import Channel, framed
from grader.wire.orders import Go

HOLDING_THE_LOCK = ctypes.PyDLL(None)


@pytest.fixture
def ends():
    sockets, (flag, post) = socket.socketpair(), os.pipe()
    yield *map(Channel, sockets), flag, (ctypes.CDLL(None).write, post, b"done", 4)
    for fd in (flag, post, *(each.detach() for each in sockets)):
        os.close(fd)


def test_a_round_is_closed_while_the_call_holds_the_interpreters_lock(ends):
    referee, player, flag, post = ends
    go, seen = framed(Go()), ctypes.create_string_buffer(4)
    for _ in range(20):
        with closer.closing(player, [post]):
            assert referee.receive(0) is None
            HOLDING_THE_LOCK.write(referee.socket.fileno(), go, len(go))
            assert HOLDING_THE_LOCK.read(flag, seen, 4) == 4
        assert (seen.raw, referee.receive(0), player.receive(0)) == (b"done", {"type": "queued"}, None)


def test_a_call_that_raises_leaves_no_thread_and_no_order_behind(ends):
    referee, player, _, post = ends
    with pytest.raises(ZeroDivisionError), closer.closing(player, [post]):
        referee.send(Go())
        raise ZeroDivisionError
    assert (referee.receive(0), player.receive(0)) == ({"type": "queued"}, None)
