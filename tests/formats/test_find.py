import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from grader.errors import UsageError
from grader.formats.find import BUNDLED, installed_problems, load_problem
from grader.formats.native.starter import write_starter


def test_the_bundled_problems():
    assert list(installed_problems())[:5] == ["causal_conv1d", "matmul", "nvfp4_swizzle", "relu", "top_k"]


def test_a_bundled_name_beats_the_current_folder_unless_written_as_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("relu", "problems/relu", "mine"):
        write_starter(tmp_path / folder)
    assert load_problem("relu").entry == "relu"
    for path in ("./relu", "relu/", Path("relu"), "relu/problem.toml", "mine"):
        assert load_problem(path).entry == "axpy"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rleu", "Did you mean 'relu'"),
        ("", "no problem named"),
        ("no/such", "no such file"),
        ("x" * 5000, "no problem"),
    ],
)
def test_an_unknown_problem(name, message):
    with pytest.raises(UsageError, match=message):
        load_problem(name)


def test_a_folder_that_is_no_problem(tmp_path):
    with pytest.raises(UsageError, match=r"no problem\.toml"):
        load_problem(tmp_path)


def test_an_entry_point_is_found_without_importing_its_package(tmp_path, monkeypatch):
    write_starter(tmp_path / "contest" / "first")
    (tmp_path / "contest" / "__init__.py").write_text("raise SystemExit('imported')")
    info = tmp_path / "contest-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: contest\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[grader.problems]\nfirst = contest.first\nrelu = contest.first\ngone = absent\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert load_problem("first").entry == "axpy"
    assert load_problem("relu").entry == "relu"
    assert "first" in installed_problems() and "gone" not in installed_problems()


def test_loading_imports_no_torch_and_runs_no_problem_code(tmp_path):
    shutil.copytree(BUNDLED / "_starter", tmp_path / "p")
    (tmp_path / "p" / "problem.py").write_text("raise SystemExit(9)")
    code = "import sys, grader.formats.find as f; f.load_problem(sys.argv[1]); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "p"], cwd=BUNDLED.parent).returncode == 0
