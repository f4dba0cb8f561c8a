"""How the command starts and ends, and the bad input that it refuses before any grading begins."""

import json
import os

import pytest

import grader
from grader.cli.commands import COMMANDS
from grader.cli.main import run
from grader.errors import GraderError, ProblemError
from grader.records.keys import generate_key
from grader.records.record import sign_record
from tests.records.results import CONTROLS, HOSTILE, SOURCE, make_refusal, make_result

GRADE = ["kernel.py", "--problem", "relu"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.py").write_text(SOURCE)
    (tmp_path / "empty.py").touch()
    (tmp_path / "notes.py").write_text("# mine")
    (tmp_path / "logo.svg").write_text("<svg/>")
    key = generate_key("key")
    (tmp_path / "record.json").write_bytes(sign_record(make_result(user=HOSTILE), key))
    (tmp_path / "refusal.json").write_bytes(sign_record(make_refusal(), key))


def grader_raises(monkeypatch, error):
    def start(key):
        raise error

    monkeypatch.setattr(grader, "Grader", start)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent.py", "--problem", "relu"], "absent.py: no such file"),
        ([os.fsdecode(b"\xff\x1b[2J.py"), "--problem", "relu"], "no such file"),
        (["empty.py", "--problem", "relu"], "is empty"),
        (["kernel.py"], "--problem"),
        (["--problem", "rleu", "kernel.py"], "relu"),
        ([*GRADE, "--record", "absent/record.json"], "its folder does not exist"),
        ([*GRADE, "--record", "./kernel.py"], "also uses that file"),
        ([*GRADE, "--record", "key"], "private key"),
        ([*GRADE, "--record", "notes.py"], "notes.py: it exists, and is not the record"),
        ([*GRADE, "--trace-lines", "record.json"], "it exists, and is not"),
        ([*GRADE, "--mode", "profile", "--trace", "record.json"], "it exists, and is not"),
        (["compare", *GRADE, "--csv", "notes.py"], "it exists, and is not"),
        (["compare", *GRADE, "--sweep", "shape=[4],[8]", "--plot", "logo.svg"], "it exists, and is not"),
        (["board", "record.json", "--key", "key.pub", "--html", "notes.py"], "it exists, and is not"),
        ([*GRADE, "--timeout", "nan"], "timeout"),
        ([*GRADE, "--mode", "fast"], "'ranked', 'test', 'profile'"),
        ([*GRADE, "--trace", "trace.json"], "needs --mode profile"),
        ([*GRADE, "--mode", "profile", "--record", "new.json"], "never signed"),
        (["verfy", "record.json", "--key", "key.pub"], "grade verify"),
        (["docter"], "grade doctor"),
        (["verify", "record.json"], "--key"),
        (["verify", "absent.json", "--key", "key.pub"], "no such file"),
        (["compare", *GRADE, "--plot", "plot.bmp"], ".png"),
        (["compare", *GRADE, "--csv", "kernel.py"], "also uses that file"),
        (["compare", *GRADE, "--sweep", "nope=1"], "no parameter"),
    ],
)
def test_bad_usage_gets_one_line_and_one_object_before_a_grader_starts(args, message, capsys, monkeypatch):
    grader_raises(monkeypatch, AssertionError("too late"))
    assert run([*args, "--json"]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert err.count("\n") == 1
    assert not set(CONTROLS) & set(err)
    failure = json.loads(out)
    assert message in failure["message"]
    assert (failure["verdict"], failure["score_us"], failure["record"], failure["cases"]) == (None, None, None, [])


@pytest.mark.parametrize(
    ("error", "code", "verdict"),
    [
        (ProblemError("The reference hung."), 3, "problem_error"),
        (GraderError("The launcher died."), 3, "grader_error"),
        (ZeroDivisionError(), 3, "grader_error"),
        (KeyboardInterrupt(), 130, None),
    ],
)
def test_no_fault_of_ours_exits_as_if_it_were_the_submissions(error, code, verdict, capsys, monkeypatch):
    grader_raises(monkeypatch, error)
    assert run([*GRADE, "--json"]) == code
    out, err = capsys.readouterr()
    assert json.loads(out)["verdict"] == verdict
    assert ("Traceback" in err) == isinstance(error, ZeroDivisionError)


def test_keygen_never_overwrites(tmp_path, capsys):
    assert run(["keygen", "new"]) == 0
    before = (tmp_path / "new").read_bytes()
    assert run(["keygen", "new"]) == 2
    assert (tmp_path / "new").read_bytes() == before
    assert "never overwritten" in capsys.readouterr().err


def test_verify_says_whether_a_record_is_genuine_whatever_its_verdict(tmp_path, capsys):
    def verify(*args):
        return run(["verify", *args, "--json"]), json.loads(capsys.readouterr().out)

    generate_key("other")
    (tmp_path / "other.py").write_text("x = 1")
    code, shown = verify("refusal.json", "--key", "other.pub", "--key", "key.pub", "--submission", "kernel.py")
    assert (code, shown["verified"], shown["verdict"], shown["record"]) == (0, True, "wrong_answer", "refusal.json")
    for args in (
        ["record.json", "--key", "other.pub"],
        ["record.json", "--key", "key.pub", "--submission", "other.py"],
        ["kernel.py", "--key", "key.pub"],
    ):
        code, shown = verify(*args)
        assert (code, shown["verified"], shown["verdict"]) == (1, False, None)
    assert run(["verify", "record.json", "--key", "key.pub"]) == 0
    text = capsys.readouterr().out
    assert "10.00 µs" in text
    assert not set(CONTROLS) & set(text)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(command, capsys):
    assert run(["--help"]) == 0
    assert f"\n  {command} " in capsys.readouterr().out
    assert run([command, "--help"]) == 0
    assert capsys.readouterr().out.startswith(f"Usage: grade {command} ")


@pytest.mark.parametrize("args", [["--help"], ["verify", "record.json", "--key", "key.pub"]])
def test_help_and_verify_import_nothing_slow(args, cli):
    done = cli(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in imported
    assert not imported & {"torch", "rich", "psutil", "numpy", "yaml", "dbos", "matplotlib"}


def test_an_ascii_terminal_is_no_obstacle(cli):
    done = cli("board", "record.json", "--key", "key.pub", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "10.00 ?s" in done.stdout
