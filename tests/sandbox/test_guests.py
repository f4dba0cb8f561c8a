"""A keeper can hold its guests still, and can do nothing to their wardens or to anyone else."""

import contextlib
import json
import os
import signal
import socket
import time

import pytest

from grader.sandbox import Box, SandboxError, guests, linux
from grader.sandbox.warden import SEAL_LOG
from tests.sandbox.boxes import become, fork_box, in_child, run_in_box, small_policy


def keep(host, keeper, guest, **limits):
    """What `keeper` returns, given the guest's control socket."""

    def keeper_target(link):
        socket.send_fds(link, [b"."], guests.open_namespaces())
        control = socket.socket(fileno=socket.recv_fds(link, 1, 1)[1][0])
        os.write(1, json.dumps(keeper(control)).encode())

    def both():
        become(host)
        ours, theirs = socket.socketpair()
        fd = theirs.detach()
        box = fork_box(small_policy(keeps_guests=True), lambda: keeper_target(socket.socket(fileno=fd)), (fd,))
        box.confinement()
        visitor = fork_box(small_policy(**limits), guest, keeper=tuple(socket.recv_fds(ours, 1, 2)[1]))
        socket.send_fds(ours, [b"."], [visitor._control.fileno()])
        facts = box.stop(grace=20)
        assert facts.exit_code == 0, facts
        os.waitpid(visitor.warden, 0)  # the guest dies with its keeper
        return json.loads(facts.log)

    return in_child(both)


def spin():
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        pass


def processes():
    return sum(map(str.isdigit, os.listdir("/proc")))


@pytest.mark.parametrize("host", ["as_is", "user", "user+no_landlock"])
def test_a_keeper_stops_and_wakes_its_guest_and_sees_nobody_else(host):
    def keeper(control):
        box = Box(control)
        freezer, used, opened = box.freezer(), [], []
        while processes() < 5:
            time.sleep(0.005)
        for step in (lambda: freezer.freeze(time.monotonic() + 5), freezer.thaw):
            step()
            before = freezer.cpu_seconds()
            time.sleep(0.1)
            used.append(freezer.cpu_seconds() - before > 0.001)
        for pid in (box.top - 1, box.top):  # the guest's outer and init, which once had privilege
            with contextlib.suppress(OSError):
                opened.append(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
        return used, opened, processes()

    assert keep(host, keeper, spin) == [[False, True], [], 5]


def test_a_guest_sees_nothing_of_its_keeper_and_cannot_wake_itself():
    def guest():
        with contextlib.suppress(PermissionError):
            os.kill(os.getpid(), signal.SIGCONT)
            return 100
        return processes()

    assert keep("user", lambda control: Box(control).stop(grace=10).exit_code, guest) == 2


def test_a_keeper_that_reads_no_answers_cannot_suspend_its_guests_limits():
    def keeper(control):
        Box(control).confinement()
        control.send(SEAL_LOG * 5000)
        deadline = time.monotonic() + 5
        while processes() > 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        alive, _ = processes(), control.shutdown(socket.SHUT_RD)
        return alive

    def guest():
        time.sleep(0.5)
        held = b"x" * (512 << 20)
        time.sleep(20)
        return len(held)

    assert keep("as_is", keeper, guest, memory_bytes=400 << 20) == 2


def test_a_signal_to_its_own_group_does_not_reach_the_warden():
    def target():
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        os.kill(0, signal.SIGUSR1)
        return "alive"

    assert run_in_box("user+no_landlock", small_policy(), target)[1] == "alive"


@pytest.mark.parametrize("host", ["no_namespaces", "no_seccomp"])
def test_a_keeper_never_starts_with_a_gap(host):
    def start():
        become(host)
        ours, theirs = os.pipe()
        box = fork_box(small_policy(keeps_guests=True), lambda: os.write(theirs, b"ran"), (theirs,))
        with pytest.raises(SandboxError):
            box.confinement()
        linux.close_each([theirs])
        return os.read(ours, 3).decode()

    assert in_child(start) == ""
