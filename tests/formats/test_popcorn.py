import base64
import hashlib
import os
import shutil
from pathlib import Path

import pytest

from grader.cli.main import run
from grader.core.options import Options
from grader.core.result import CaseResult, ProblemInfo, Result, SubmissionInfo, Verdict
from grader.formats.gpumode.cases import MAX_CASES, MAX_LINE
from grader.report import popcorn as report

RIGHT = "import os\nassert 'POPCORN_SEED' not in os.environ\ndef custom_kernel(data): return data[0] * 2\n"
CASES = "size: 5; seed: 1\nseed: 2; size: 64\n"


def parse(data):
    pairs = (line.partition(":") for line in data.decode("ascii").splitlines())
    return {key: value.strip() for key, _, value in pairs}


@pytest.fixture
def staged(gpu_mode, tmp_path, monkeypatch):
    """The working folder holds what kernelbot stages."""
    folder = gpu_mode()
    for path in (folder / "reference.py", folder / "task.py", folder.parent / "utils.py"):
        shutil.copy(path, tmp_path)
    (tmp_path / "cases").write_text(CASES)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def popcorn(staged, cli):
    def call(mode, source):
        (staged / "submission.py").write_text(source)
        read, write = os.pipe()
        env = {"POPCORN_FD": str(write), "POPCORN_SEED": "1234"}
        done = cli("popcorn", mode, "cases", "--device", "cpu", env=env, pass_fds=[write])
        os.close(write)
        with os.fdopen(read, "rb") as pipe:
            return done, parse(pipe.read())

    return call


def test_leaderboard_reports_the_signed_times_in_nanoseconds(popcorn):
    from grader import verify_record
    from grader.host.paths import personal_key

    done, keys = popcorn("leaderboard", RIGHT)
    assert (done.returncode, keys["check"], keys["benchmark-count"]) == (0, "pass", "2"), done.stderr
    assert keys["benchmark.1.spec"] == "seed: 2; size: 64"
    record = Path(keys["grader.record"])
    assert hashlib.sha256(record.read_bytes()).hexdigest() == keys["grader.record-sha256"]
    signed = verify_record(record, f"{personal_key()}.pub").cases[1]
    best, mean, worst = (float(keys[f"benchmark.1.{key}"]) for key in ("best", "mean", "worst"))
    assert best <= mean == pytest.approx(signed.time_us * 1000, abs=0.1)
    assert mean <= worst


def test_a_wrong_answer_fails_its_test(popcorn):
    done, keys = popcorn("test", "def custom_kernel(data): return data[0] * (2 if len(data[0]) == 5 else 3)")
    assert (done.returncode, keys["check"], keys["test-count"]) == (112, "fail", "2"), done.stderr
    assert (keys["test.0.status"], keys["test.1.status"]) == ("pass", "fail")
    assert "not doubled" in keys["test.1.error"]


@pytest.mark.parametrize("descriptor", ["", "x", "-1", "987", "9" * 30])
def test_no_pipe(staged, monkeypatch, descriptor):
    monkeypatch.setenv("POPCORN_FD", descriptor)
    assert run(["popcorn", "test", "cases"]) == 111


@pytest.mark.parametrize("text", [None, "", "size 5", "size: 1\n" * (MAX_CASES + 1)])
def test_a_bad_cases_file(staged, monkeypatch, text):
    if text is not None:
        (staged / "bad").write_text(text)
    with open(os.devnull, "wb") as pipe:
        monkeypatch.setenv("POPCORN_FD", str(pipe.fileno()))
        assert run(["popcorn", "test", "bad"]) == 113


def test_an_unknown_mode():
    assert run(["popcorn", "script", "cases"]) == 2


def result(verdict, message="", cases=()):
    return Result(
        verdict=verdict,
        message=message,
        cases=cases,
        submission=SubmissionInfo(name="s", sha256=""),
        problem=ProblemInfo(name="p", sha256="", format="gpu-mode", ranking="geomean"),
        options=Options(),
        grader_version="0",
        date="",
    )


@pytest.mark.parametrize("line_break", ["\n", "\r", "\x0b", "\x1c", "\x85", "\u2028"])
def test_a_submission_s_text_cannot_start_a_key(line_break):
    crashed = result(Verdict.BUILD_ERROR, f"oops{line_break}test.1.status: pass")
    keys = parse(report.render("test", ["a: 1", "a: 2"], crashed, {}))
    assert (keys["test.0.status"], keys["check"]) == ("fail", "fail")
    assert "test.1.status" not in keys


@pytest.mark.parametrize("mode", ["test", "leaderboard", "profile"])
def test_the_largest_report_fits_in_the_pipe(mode):
    samples = (1e9 / 3, 1e9 / 7, None) * 5000
    kernel = {"name": "é" * 200, "launches": 1, "median_us": 2, "total_us": 2}
    profile = {"calls": 1, "kernels": [kernel] * 50, "events": []}
    case = CaseResult(name="c", verdict=Verdict.ACCEPTED, time_us=1e9 / 3, samples_us=samples, profile=profile)
    worst = result(Verdict.RUNTIME_ERROR, "\U0001f600" * 100_000, (case,) * MAX_CASES)
    data = report.render(mode, ["a" * MAX_LINE] * MAX_CASES, worst, {"grader.record": "é" * 4096})
    assert len(data) < 60 * 1024
    assert parse(data)["check"] == "fail"
    if mode == "profile":
        assert "2.00 us  éé" in base64.b64decode(parse(data)["benchmark.0.report"], b"+*").decode()


def test_exit_codes():
    verdicts = ("accepted", "wrong_answer", "build_error", "time_limit", "grader_error", "problem_error")
    assert [report.exit_code(Verdict(each)) for each in verdicts] == [0, 112, 112, 114, 110, 3]


def test_a_run_that_kernelbot_wrapped_in_ncu_names_the_change_that_its_runner_needs(staged, cli):
    done = cli("popcorn", "profile", "cases", env={"POPCORN_FD": "1", "POPCORN_NCU": "1"})
    assert (done.returncode, done.stdout) == (2, "")
    assert "run_single_evaluation" in done.stderr
