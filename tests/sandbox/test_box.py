import os
import signal
import socket
import time

from sandbox import Box
from sandbox.processes import descendants
from tests.sandbox.boxes import in_child, small_policy


def test_a_sealed_log_holds_all_that_came_before_and_no_trace_of_what_came_after():
    def run():
        ours, theirs = socket.socketpair()
        fd = theirs.detach()

        def talk():
            os.write(1, b"public")
            os.write(fd, b".")
            os.read(fd, 1)
            os.write(1, b"secret" * 100_000)

        box = Box(small_policy(), talk, (fd,))
        ours.recv(1)
        box.seal_log()
        box.seal_log()
        ours.send(b".")
        facts = box.stop(grace=60)
        return facts.exit_code, facts.log

    assert in_child(run) == [0, "public"]


def test_sealing_the_log_of_a_box_that_has_ended_loses_nothing():
    def run():
        box = Box(small_policy(), lambda: os.write(1, b"last words") and 7)
        os.waitid(os.P_PID, box.warden, os.WEXITED | os.WNOWAIT)
        box.seal_log()
        facts = box.stop(grace=60)
        return facts.exit_code, facts.log

    assert in_child(run) == [7, "last words"]


def test_a_signal_reaches_the_box():
    def run():
        box = Box(small_policy(), lambda: time.sleep(60))
        while not descendants(box.warden)[2:] and "namespaces" in box.confinement().layers:
            time.sleep(0.01)  # until init has forked the target
        box.signal(signal.SIGUSR1)
        return box.stop(grace=60).signal

    assert in_child(run) == signal.SIGUSR1
