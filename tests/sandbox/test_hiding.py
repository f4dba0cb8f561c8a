"""A problem's files cannot be read from the sandbox, wherever they lie. What lies beside them still can."""

import compileall
import os
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import UsageError, load_problem
from grader.clerk import exposure
from grader.sandbox import Policy
from grader.sandbox.view import Visible
from tests.children import ROOT
from tests.sandbox.boxes import run_in_box

SQUARE = ROOT / "tests/suites/problems/square"
KERNELBENCH = "class Model: ...\ndef get_inputs(): ...\ndef get_init_inputs(): ...\n"
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
either_way = pytest.mark.parametrize("host", ["as_is", "no_namespaces"])


@pytest.fixture
def site(folder, monkeypatch):
    """A folder of installed packages."""
    write(folder / "site", {"contest_pack-1.0.dist-info/METADATA": "Name: contest-pack\nVersion: 1.0\n"})
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"))
    monkeypatch.syspath_prepend(folder / "site")
    return folder / "site"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def add_problem(folder):
    shutil.copytree(SQUARE, folder)
    write(folder, {"submissions/accepted/best.py": "x = 1"})
    return folder


def opened(host, problem, folder):
    """The files under `folder` that a submission to `problem` can read."""
    policy = msgspec.convert(exposure.policy(load_problem(problem), None, None), Policy)
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}

    def attempt(path):
        try:
            return path.read_bytes() is not None
        except OSError:
            return False

    confinement, names = run_in_box(host, policy, lambda: [name for name, path in files.items() if attempt(path)])
    assert ("namespaces" in confinement["layers"], confinement["gaps"]) == (host == "as_is", [])
    return {name for name in names if "dist-info" not in name}


@either_way
def test_installed_problems_are_hidden_whichever_is_graded(host, site):
    for name in ("pack/first", "pack/unlisted", "pack/round2/second", "alone", "shadowed", "grader/bundled/old"):
        add_problem(site / name)
    points = "first = pack.first\nalone = alone\nrelu = shadowed\nsingle = single\ndeep = pack.deep\n"
    library = {"pack/__init__.py": "", "pack/helpers.py": "x = 1", "other/__init__.py": "", "module.py": "x = 1"}
    write(site, library | {"contest_pack-1.0.dist-info/entry_points.txt": f"[grader.problems]\n{points}"})
    write(site, {"single.py": KERNELBENCH, "pack/deep.py": KERNELBENCH, "pack/round2/solutions/fast.py": "x = 1"})
    for name in ("single.py", "pack/deep.py"):
        compileall.compile_file(site / name, quiet=1)
    assert opened(host, "relu", site) == set(library)


@either_way
def test_a_contests_folder_is_hidden_and_a_toolchain_inside_it_is_not(host, folder, monkeypatch):
    problem = add_problem(folder / "share/spring/problems/square")
    add_problem(folder / "share/autumn/next")
    public = {"share/header.h": "", "share/spring/cutlass/include/cute.h": ""}
    write(folder, public | {"share/spring/contest.toml": "", "share/spring/entries.db": "secret"})
    monkeypatch.setenv("CPATH", str(folder / "share"))
    monkeypatch.setenv("CUTLASS_PATH", str(folder / "share/spring/cutlass"))
    assert opened(host, problem, folder) == set(public)


@either_way
def test_links_lead_neither_from_a_problem_nor_to_it(host, folder, monkeypatch):
    problem = add_problem(folder / "private/square")
    write(folder, {"lib/answers/cases.txt": "secret", "lib/libfine.so": ""})
    (problem / "data").symlink_to(folder / "lib/answers")
    (folder / "lib/shortcut.py").symlink_to(problem / "problem.py")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}/lib:{problem}")
    assert opened(host, problem, folder) == {"lib/libfine.so"}


def test_a_problem_staged_among_other_files_hides_nothing_that_submissions_need(folder, monkeypatch):
    problem = add_problem(folder / "square")
    write(problem, {"venv/pyvenv.cfg": "", "venv/bin/activate": ""})
    (problem / "venv/bin/sh").symlink_to("/bin/sh")
    (problem / "loop").symlink_to("loop")
    described = load_problem(problem)
    (problem / "headers").symlink_to("/usr/include")

    def hidden_of_the_system():
        return {"/usr/include", os.path.realpath("/bin/sh")} & set(exposure.policy(described, None, None)["hidden"])

    assert not hidden_of_the_system()
    (problem / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("HOME", str(problem))
    assert not hidden_of_the_system()


def test_a_problem_installed_later_is_hidden_from_then_on(site):
    add_problem(site / "late")
    assert "late/problem.py" in opened("as_is", "relu", site)
    write(site, {"late-1.0.dist-info/METADATA": "Name: late\n"})
    write(site, {"late-1.0.dist-info/entry_points.txt": "[grader.problems]\nlate = late\n"})
    assert opened("as_is", "relu", site) == set()


def test_what_a_problem_imports_is_hidden_unless_it_is_staged(site):
    write(site, {"bench.py": "import secret\ndef generate_test_case(): ...\n", "secret.py": "", "shared.py": ""})
    write(site, {"model.py": f"import shared\n{KERNELBENCH}"})
    assert opened("as_is", site / "bench.py", site) == {"shared.py"}
    assert "shared.py" in opened("as_is", site / "model.py", site)


def test_a_problem_that_cannot_be_hidden_is_refused(site):
    shutil.copytree(SQUARE, site, dirs_exist_ok=True)
    with pytest.raises(UsageError, match="could read the answers"):
        exposure.policy(load_problem(site), None, None)


def test_the_bundled_problems_are_hidden_in_every_copy():
    hidden = exposure.policy(load_problem(SQUARE), None, None)["hidden"]
    copies = [str(path.resolve()) for each in sys.path if (path := Path(each, "grader/bundled")).exists()]
    assert {str((ROOT / "problems").resolve()), *copies} <= set(hidden)


PATHS = st.lists(st.sampled_from("ab"), max_size=3).map(tuple)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(PATHS, max_size=4), st.sets(PATHS, max_size=4))
def test_the_innermost_wish_decides_and_the_pieces_agree_with_it(readable, hidden):
    with tempfile.TemporaryDirectory() as name:
        top, leaves = Path(os.path.realpath(name)), [(a, b, c) for a in "ab" for b in "ab" for c in "ab"]
        write(top, {"/".join(leaf): "" for leaf in leaves})
        view = Visible(*([str(top.joinpath(*each)) for each in paths] for paths in (readable, hidden)))
        pieces = list(view.pieces())
        for leaf in leaves:
            named = [leaf[:size] for size in range(4) if leaf[:size] in readable | hidden]
            path, visible = top.joinpath(*leaf), bool(named) and named[-1] not in hidden
            assert view.shows(path) == any(map(path.is_relative_to, pieces)) == visible
