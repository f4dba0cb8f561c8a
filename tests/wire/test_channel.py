import contextlib
import socket
import threading
import time

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.wire.channel import Channel, Closed, Malformed
from grader.wire.orders import Reply, read_reply

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.text(max_size=5)
    | st.sampled_from(["idle", "failed"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)
messages = st.dictionaries(st.sampled_from(["type", "cause", "text", "copied", "returned", "other"]), values)


@contextlib.contextmanager
def pair():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield Channel(ours), theirs


@settings(derandomize=True, deadline=None)
@given(messages, st.integers(1, 40))
def test_a_message_arrives_whole_however_it_is_cut(message, step):
    body = orjson.dumps(message)
    frame = len(body).to_bytes(4) + body
    with pair() as (channel, theirs):
        for start in range(0, len(frame), step):
            assert channel.receive(deadline=0) is None
            theirs.sendall(frame[start : start + step])
        assert channel.receive(deadline=0) == message


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=40), st.booleans())
def test_any_bytes_give_an_object_or_a_named_error(data, framed):
    with pair() as (channel, theirs):
        theirs.sendall(len(data).to_bytes(4) * framed + data)
        theirs.close()
        with contextlib.suppress(Malformed, Closed):
            assert isinstance(channel.receive(limit=64), dict)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(messages)
def test_any_object_gives_a_well_typed_reply_or_is_refused(message):
    with contextlib.suppress(Malformed):
        reply = read_reply({"type": "idle"} | message)
        assert reply.type in ("queued", "idle", "failed")
        assert (type(reply.text), type(reply.copied)) == (str, bool)


def test_what_a_reply_adds_is_ignored():
    assert read_reply({"type": "idle", "time_us": 0.1, "verdict": "accepted"}) == Reply(type="idle")


def test_a_large_message_is_refused_by_its_header():
    with pair() as (channel, theirs), pytest.raises(Malformed, match="65 bytes"):
        theirs.sendall((65).to_bytes(4))
        channel.receive(limit=64)


def test_sending_to_one_who_never_reads_times_out():
    with pair() as (channel, _), pytest.raises(TimeoutError):
        channel.send({"text": "x" * (16 << 20)}, time.monotonic() + 0.05)


@pytest.mark.parametrize("delay", [0, 0.05])
def test_one_who_stays_awake_gets_a_message_early_or_late_and_keeps_a_deadline(delay):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        channel = Channel(ours)
        channel.stays_awake = True
        assert channel.receive(time.monotonic()) is None
        sender = threading.Timer(delay, Channel(theirs).send, [{"a": 1}])
        sender.start()
        assert channel.receive() == {"a": 1}
        sender.join()
