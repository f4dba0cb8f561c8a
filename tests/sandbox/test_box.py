import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from grader.sandbox import linux
from grader.sandbox.processes import descendants
from grader.sandbox.warden import Warden
from tests.sandbox.boxes import fork_box, in_child, run_in_box, small_policy


def test_a_sealed_log_holds_all_that_came_before_and_no_trace_of_what_came_after():
    def run():
        ours, theirs = socket.socketpair()
        fd = theirs.detach()

        def talk():
            os.write(1, b"public")
            os.write(fd, b".")
            os.read(fd, 1)
            os.write(1, b"secret" * 100_000)

        box = fork_box(small_policy(), talk, (fd,))
        ours.recv(1)
        box.seal_log()
        box.seal_log()
        ours.send(b".")
        facts = box.stop(grace=60)
        return facts.exit_code, facts.log

    assert in_child(run) == [0, "public"]


def test_sealing_the_log_of_a_box_that_has_ended_loses_nothing():
    def run():
        box = fork_box(small_policy(), lambda: os.write(1, b"last words") and 7)
        os.waitid(os.P_PID, box.warden, os.WEXITED | os.WNOWAIT)
        box.seal_log()
        facts = box.stop(grace=60)
        return facts.exit_code, facts.log

    assert in_child(run) == [7, "last words"]


def test_a_signal_reaches_the_box():
    def run():
        box = fork_box(small_policy(), lambda: time.sleep(60))
        while not descendants(box.warden)[2:] and "namespaces" in box.confinement().layers:
            time.sleep(0.01)  # until init has forked the target
        box.signal(signal.SIGUSR1)
        return box.stop(grace=60).signal

    assert in_child(run) == signal.SIGUSR1


@pytest.mark.parametrize("host", ["as_is", "no_namespaces"])
def test_a_box_runs_though_each_parent_lags_behind_its_child(monkeypatch, host):
    def fork_and_lag(child, fork=linux.fork):
        pid = fork(child)
        time.sleep(0.3)
        return pid

    monkeypatch.setattr(linux, "fork", fork_and_lag)
    assert run_in_box(host, small_policy(), lambda: 7)[1] == 7


def test_a_box_that_ends_before_the_warden_looks_at_it_is_reported_whole(monkeypatch):
    def attempt_and_lag(warden, confined, attempt=Warden._attempt):
        report = attempt(warden, confined)
        os.waitid(os.P_PID, warden._child, os.WEXITED | os.WNOWAIT)
        return report

    monkeypatch.setattr(Warden, "_attempt", attempt_and_lag)
    assert run_in_box("as_is", small_policy(), lambda: 7)[1] == 7


def test_a_pipe_whose_mode_cannot_be_changed_is_no_obstacle():
    assert run_in_box("no_fchmod", small_policy(), lambda: 7)[1] == 7


def test_a_step_of_confinement_that_fails_is_reported_as_itself(monkeypatch):
    monkeypatch.setattr("grader.sandbox.confine._set_limits", lambda *_: os.chdir("/absent"))
    with pytest.raises(AssertionError, match="could not be set up: '/absent': No such file"):
        run_in_box("as_is", small_policy(), lambda: 7)


def test_without_namespaces_touching_a_file_makes_it():
    def touch():
        Path("by_python").touch()
        Path("by_python").touch()
        os.utime("by_python", (1, 1))
        return subprocess.run(["touch", "by_program", "by_python"]).returncode, sorted(os.listdir())

    policy = small_policy(readable=("/usr", "/bin", "/lib", "/lib64"))
    assert run_in_box("no_namespaces", policy, touch)[1] == [0, ["by_program", "by_python"]]
