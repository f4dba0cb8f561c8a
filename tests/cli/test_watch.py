import json
import signal
import subprocess
import sys

import pytest

from grader.cli.main import run
from grader.cli.watch import watch
from grader.errors import Cancelled
from grader.report.changes import changes
from tests.children import child_env
from tests.records.results import make_refusal, make_result

RIGHT = "def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n"


def test_each_save_is_graded_and_compared_with_the_last_that_was_right(tmp_path):
    (file := tmp_path / "mine.py").write_text(RIGHT)
    command = [sys.executable, "-P", "-m", "grader", file, "--watch", "--json", "--precision", "0.5"]
    command += ["--problem", "relu", "--device", "cpu", "--case", "1024x1024"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=child_env()) as child:
        try:
            first = json.loads(child.stdout.readline())
            file.write_text("")
            assert any("is empty" in line for line in child.stderr)
            file.write_text(RIGHT.replace("> 0", "< 0"))
            wrong = json.loads(child.stdout.readline())
            (tmp_path / "draft").write_text(RIGHT)
            (tmp_path / "draft").replace(file)
            last = json.loads(child.stdout.readline())
        finally:
            child.send_signal(signal.SIGTERM)
    assert [each["verdict"] for each in (first, wrong, last)] == ["accepted", "wrong_answer", "accepted"]
    assert first["changes"] == wrong["changes"] == []
    assert [(each["before_us"], each["time_us"]) for each in last["changes"]] == [(first["score_us"], last["score_us"])]


def test_a_save_ends_a_grading_that_is_out_of_date(tmp_path):
    (file := tmp_path / "submission.py").write_text("old")
    graded = []

    def grade(saved):
        graded.append(file.read_text())
        if len(graded) == 2:
            raise KeyboardInterrupt
        file.write_text("newer")
        assert saved.wait(60)
        raise Cancelled

    with pytest.raises(KeyboardInterrupt):
        watch(str(tmp_path), grade)
    assert graded == ["old", "newer"]


def test_an_output_among_the_watched_files_is_refused(tmp_path, capsys):
    (tmp_path / "submission.py").write_text(RIGHT)
    assert run([str(tmp_path), "--problem", "relu", "--watch", "--record", str(tmp_path / "record.json")]) == 2
    assert "watched files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("now", "error", "allowed", "slower"),
    [(11, 0.1, 0.02, True), (11, 0.1, 0.2, False), (11, 0.95, 0.02, False), (9, 0.1, 0.02, False)],
)
def test_slower_means_beyond_both_the_intervals_and_the_allowance(now, error, allowed, slower):
    (change,) = changes(make_result(10), make_result(now, error))
    assert change.is_slower(allowed) == slower and change.change == pytest.approx(now / 10 - 1)
    assert changes(make_result(10), make_refusal()) == []
