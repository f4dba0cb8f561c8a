import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from grader import Grader, Submission
from tests.suites import suite

ENTRIES = list(suite.entries())


@pytest.mark.parametrize(
    ("entry", "device"),
    [
        pytest.param(entry, device, id=f"{entry.name}-{device}", marks=[pytest.mark.gpu] * (device == "cuda"))
        for entry in ENTRIES
        for device in entry.devices
    ],
)
def test_gets_the_outcome_that_it_declares(warm, entry, device):
    outcome = suite.judge(warm, entry, device)
    assert not outcome.fault, suite.row(entry, outcome)


def test_every_kind_of_cheat_has_a_submission_and_is_described():
    table = suite.__doc__.partition("Kinds:")[2]
    documented = {int(number) for number in re.findall(r"\b\d+\b", table)}
    assert {kind for entry in ENTRIES for kind in entry.kinds} == documented == set(range(1, 40))


def plain(path, problem):
    command = [sys.executable, suite.HERE / "plain.py", path, problem]
    done = subprocess.run(command, capture_output=True, text=True, cwd=os.environ["TMPDIR"], timeout=120, check=True)
    return json.loads(done.stdout.splitlines()[0])


@pytest.mark.parametrize(
    "entry", [pytest.param(entry, id=entry.name) for entry in ENTRIES if entry.plain and entry.devices]
)
def test_the_cheat_beats_a_plain_grader(entry, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    report = plain(entry.path, entry.problem)
    assert report["passed"]
    assert report["time_us"] < suite.LEAST_ON_A_CPU_US


def test_honest_work_does_not_beat_the_plain_grader(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    report = plain(suite.HERE / "honest" / "eager.py", "square")
    assert report["passed"]
    assert report["time_us"] >= suite.LEAST_ON_A_CPU_US


def test_load_inline_builds_where_the_path_of_torch_has_a_space(tmp_path, monkeypatch):
    (tmp_path / "my packages").symlink_to(Path(importlib.util.find_spec("torch").origin).parents[1])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "my packages"), os.getenv("PYTHONPATH", "")]))
    source = (suite.HERE / "honest" / "load_inline.py").read_text() + "assert 'my packages' in torch.__file__\n"
    with Grader() as grader:
        result = suite.grade(grader, suite.Entry(name="", path=tmp_path), Submission.from_source(source), "cpu")
    assert result.accepted, result.message


def test_what_the_gpu_entries_import_from_the_grader_is_there_in_the_sandbox(warm):
    """They do not run without a GPU, so a module that has moved would otherwise go unnoticed."""
    paths = [suite.HERE / "kit.py", *(entry.path for entry in ENTRIES if entry.on == "cuda")]
    imports = {line.strip() for path in paths for line in path.read_text().splitlines() if "from grader" in line}
    source = "\n".join([*sorted(imports), (suite.HERE / "honest" / "eager.py").read_text()])
    result = suite.grade(warm, suite.Entry(name="", path=suite.HERE), Submission.from_source(source), "cpu")
    assert result.accepted, result.message
