"""The host's failure is never the submission's: a closed or full standard output, and a full disk."""

import errno
import json
import os
import subprocess
import sys

import pytest

import grader
from grader.cli.main import run
from grader.grading.service import Grader
from grader.records.keys import generate_key
from grader.records.record import sign_record
from grader.sandbox import linux
from tests.children import child_env
from tests.records.results import SOURCE, make_result
from tests.sandbox.boxes import become, fork_box, in_child, small_policy


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.py").write_text(SOURCE)
    (tmp_path / "record.json").write_bytes(sign_record(make_result(user="ada"), generate_key("key")))


def in_shell(line, **streams):
    command = ["sh", "-c", f'"$0" -P -m grader {line}', sys.executable]
    return subprocess.run(command, env=child_env(), stderr=subprocess.PIPE, text=True, timeout=100, **streams)


@pytest.mark.parametrize("flag", ["", "--json"])
@pytest.mark.parametrize(
    ("redirection", "cause"), [(">/dev/full", "no space left on device"), (">&-", "it is closed"), ("", "broken pipe")]
)
def test_lost_output_is_not_taken_for_a_forged_record(redirection, cause, flag):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = in_shell(f"verify record.json --key key.pub {flag} {redirection}", stdout=pipe)
    assert (done.returncode, done.stderr) == (3, f"grade: Cannot write to standard output: {cause}.\n")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_lost_messages_change_neither_the_exit_code_nor_the_json(redirection):
    done = in_shell(f"verify absent.json --key key.pub --json {redirection}", stdout=subprocess.PIPE)
    assert (done.returncode, json.loads(done.stdout)["verified"]) == (2, False)


def fill_the_disk(monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)


GRADE = ["kernel.py", "--problem", "relu", "--key", "key", "--record", "new.json"]


def test_a_disk_that_is_full_from_the_start_is_not_bad_usage(monkeypatch, capsys):
    fill_the_disk(monkeypatch)
    assert run([*GRADE, "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["verdict"] == "grader_error"


@pytest.mark.parametrize("as_json", [True, False])
def test_a_disk_that_fills_during_a_grading_does_not_lose_the_result(as_json, monkeypatch, capsys, tmp_path):
    def start(key):
        service = Grader(key)
        monkeypatch.setattr(service.pool.engine, "judge", lambda *_, **__: fill_the_disk(monkeypatch) or make_result())
        return service

    monkeypatch.setattr(grader, "Grader", start)
    assert run(GRADE + ["--json"] * as_json) == 3
    out, err = capsys.readouterr()
    assert "no space left" in err
    assert not (tmp_path / "new.json").exists()
    if as_json:
        shown = json.loads(out)
        assert (shown["verdict"], shown["score_us"], shown["record"]) == ("accepted", 10.0, None)
    else:
        assert "10.00 µs" in out


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a small disk")
@pytest.mark.parametrize(("disk_mib", "limit"), [(1, "disk"), (8, "scratch")])
def test_a_disk_smaller_than_the_scratch_limit_is_the_hosts_fault(disk_mib, limit, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def write_until_refused():
        for number in range(16):
            with open(f"file{number}", "wb") as file:
                file.write(bytes(1 << 20))

    def run_on_a_small_disk():
        linux.call("unshare", linux.CLONE_NEWNS)
        linux.call("mount", None, "/", None, 1 << 14 | 1 << 18, None)
        linux.call("mount", "tmpfs", str(tmp_path), "tmpfs", 0, f"size={disk_mib}m")
        become("no_namespaces")
        return fork_box(small_policy(scratch_bytes=4 << 20), write_until_refused).stop(grace=60).limit

    assert in_child(run_on_a_small_disk) == limit
