"""The commands that grade nothing, with what only Linux has taken away. No real macOS or Windows runs here."""

import json
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from grader.records.keys import generate_key
from grader.records.record import sign_record
from tests.children import ROOT, child_env
from tests.records.results import SOURCE, make_result

NOT_LINUX = {
    "PYTHONPATH": f"{Path(__file__).parent / 'not_linux'}:{child_env()['PYTHONPATH']}",
    "PRETEND_PLATFORM": "win32",
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "kernel.py").write_text(SOURCE)
    (tmp_path / "record.json").write_bytes(sign_record(make_result(user="ada"), generate_key(tmp_path / "key")))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("verify record.json --key key.pub --submission kernel.py", "10.00 µs"),
        ("board record.json --key key.pub --html board.html", "ada"),
        ("problem show relu", "def relu"),
        ("problem list", "nvfp4_swizzle"),
        ("problem template relu", "def relu"),
        ("keygen new", "new.pub"),
        ("submit kernel.py --problem relu --queue sqlite:///jobs.db --id first", "first"),
    ],
)
def test_a_command_that_grades_nothing_works(command, shown, cli):
    done = cli(*command.split(), env=NOT_LINUX)
    assert done.returncode == 0, done.stderr
    assert shown in done.stdout


@pytest.mark.parametrize("command", ["kernel.py --problem relu", "doctor", "problem check relu"])
def test_grading_says_that_it_needs_linux(command, cli):
    done = cli(*command.split(), "--json", env=NOT_LINUX)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert json.loads(done.stdout)["message"].startswith("Grading needs Linux")


@pytest.mark.parametrize("platform", ["darwin", "win32", "linux"])
def test_packages_that_only_grading_needs_are_installed_only_on_linux(platform):
    wanted = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate({"sys_platform": platform})}
    assert names & {"cuda-bindings", "torch"} == ({"cuda-bindings", "torch"} if platform == "linux" else set())
