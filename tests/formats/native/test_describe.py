import os
import random
import shutil

import pytest

from grader.errors import ProblemError
from grader.formats.find import BUNDLED, load_problem
from grader.formats.native.spec import parse_spec
from grader.formats.starter import write_starter


@pytest.fixture
def folder(tmp_path):
    write_starter(tmp_path / "axpy")
    return tmp_path / "axpy"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "has version 2, and this grader reads version 1"),
        ("version = 1", "", "version is missing"),
        ("version = 1", "version = true", "version must be a whole number"),
        ("version = 1", "version = ", "not valid TOML.*line 1"),
        ("version = 1", "a = " + "[" * 5000, "not valid TOML"),
        ("reads_all_inputs", "read_all_inputs", "unknown key 'read_all_inputs'. Did you mean 'reads_all_inputs'"),
        ("atol", "atoll", "unknown key 'outputs.out.atoll'. Did you mean 'atol'"),
        ("timed", "timd", r"unknown key 'cases\[0\].timd'"),
        ("rtol = 1e-5", "rtol = 1e-5\n[limits]\nrun_second = 3", "Did you mean 'run_seconds'"),
        ("rtol = 1e-5", "rtol = 1e-5\n[limits]\nmemory_mib = 0", "limits.memory_mib must be above 0"),
        ("rtol = 1e-5", "rtol = 1e-5\nranking = 'mean'", "unknown key 'outputs.out.ranking'"),
        ("atol = 1e-5", "atol = nan", "atol must be at least 0"),
        ("atol = 1e-5", "atol = -1", "atol must be at least 0"),
        ('"tolerance"', '"value"', "atol applies only with"),
        ('"tolerance"', '"tolerence"', "Did you mean 'tolerance'"),
        ("atol = 1e-5", 'delivery = "in_place"', "exactly when the output has the name of an input"),
        ('"x", "y"', '"x", "x"', "names an input twice"),
        ('"x", "y"', '"x", "rng"', "cannot use 'rng'"),
        ('entry = "axpy"', 'entry = "a b"', "entry needs a Python name"),
        ('name = "axpy"', 'name = "../a"', "name must be 1 to 64"),
        ('"ranked"', '"odd"', "repeats 'odd'"),
        ("2097152 }", "2097152 }, weight = 0", "nothing to score"),
        ("n = 1001", "n = 2024-01-01", "params.n may hold only"),
        ("n = 1001", "n = inf", "params.n may hold only"),
        ("n = 1001", f"n = {2**64}", "params.n may hold only"),
        ("version = 1", 'version = 1\nbaseline = "accepted/none.py"', "'accepted/none.py' is no file in submissions/"),
        ("version = 1", 'version = 1\nbaseline = "../problem.py"', "baseline must name a file"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_file_names_itself_and_the_key(folder, old, new, message):
    edit(folder / "problem.toml", old, new)
    with pytest.raises(ProblemError, match=r"problem\.toml.*" + message):
        load_problem(folder)


def test_any_mangled_file_is_read_or_refused_cleanly():
    chance, refused = random.Random(0), 0
    values = ["1", "-1.5", "true", '"x"', "[]", "[1]", "[[]]", "{}", "{ a = 1 }", "[{}]", "1979-05-27", "inf"]
    lines = (BUNDLED / "causal_conv1d" / "problem.toml").read_text().split("\n")
    for _ in range(600):
        mangled, at = list(lines), chance.randrange(len(lines))
        key = mangled[at].partition("=")[0].strip("[] ")
        mangled[at] = chance.choice(["", f"{key} = {chance.choice(values)}", f"{chance.choice(values)},"])
        try:
            parse_spec("\n".join(mangled), "problem.toml")
        except ProblemError:
            refused += 1
    assert 200 < refused < 600


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("problem.toml", "version = 1".encode("utf-16"), "not UTF-8"),
        ("problem.toml", b"#" * (2 << 20), "over the limit of 1 MiB"),
        ("problem.py", None, r"problem\.py: no such file"),
    ],
    ids=["utf-16", "huge", "missing"],
)
def test_unusable_files(folder, name, data, message):
    (folder / name).unlink()
    if data:
        (folder / name).write_bytes(data)
    with pytest.raises(ProblemError, match=message):
        load_problem(folder)


def test_a_coding_line_counts_in_python_alone(folder):
    code = folder / "problem.py"
    code.write_text(f"# coding: latin-1\n# Écrit ici\n{code.read_text()}", encoding="latin-1")
    (folder / "statement.md").write_text("# Run-length encoding: décodé", encoding="utf-8")
    problem = load_problem(folder)
    assert "# Écrit ici" in problem.baseline and problem.statement == "# Run-length encoding: décodé"


@pytest.mark.parametrize("name", ["problem.toml", "problem.py"])
def test_either_file_stands_for_its_folder(folder, name):
    assert load_problem(folder / name) == load_problem(folder)


def test_settings_reach_the_problem(folder):
    edit(folder / "problem.toml", "cases =", 'ranking = "last"\ncache = "warm"\nlimits = { run_seconds = 7 }\ncases =')
    problem = load_problem(folder)
    assert (problem.ranking, problem.cache, problem.limits.run_seconds) == ("last", "warm", 7.0)
    assert problem.signature == "def axpy(a, x, y, out)"
    assert [(case.timed, case.weight) for case in problem.cases] == [(False, 0), (True, 1)]


def test_the_digest_ignores_what_cannot_change_a_result(folder, tmp_path):
    before = load_problem(folder)
    copy = shutil.copytree(folder, tmp_path / "épreuve 1")
    edit(copy / "problem.toml", 'title = "', '# A remark.\ntitle = "Ünder ')
    for name in ("problem.toml", "problem.py"):
        (copy / name).write_bytes(b"\xef\xbb\xbf" + (copy / name).read_bytes().replace(b"\n", b"\r\n"))
    for name in ("statement.md", "template.py", "submissions/accepted/new.py", "__pycache__/a.pyc", ".git/HEAD"):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text("changed")
    assert load_problem(copy).sha256 == before.sha256


def test_the_digest_covers_all_that_can(folder):
    digests = [load_problem(folder).sha256]
    for change in (
        lambda: edit(folder / "problem.toml", "1e-5", "1e-4"),
        lambda: edit(folder / "problem.toml", "1001", "1003"),
        lambda: edit(folder / "problem.py", "2.5", "3.5"),
        lambda: (folder / "helper.py").write_text("A = 1"),
        lambda: (folder / "table.bin").write_bytes(b"\n"),
        lambda: (folder / "table.bin").write_bytes(b"\r\n"),
    ):
        change()
        digests.append(load_problem(folder).sha256)
    assert len(set(digests)) == len(digests)


def test_a_file_that_stops_resolving_is_named(folder, monkeypatch):
    (folder / "loop").symlink_to("loop")
    monkeypatch.setattr("pathlib.Path.is_file", lambda path: path.name == "loop" or os.path.isfile(path))
    with pytest.raises(ProblemError, match="loop cannot be read: Too many levels"):
        load_problem(folder)


def test_a_folder_that_links_to_itself_is_refused(folder):
    for name in ("a", "b"):
        (folder / name).symlink_to(folder)
    with pytest.raises(ProblemError, match="a folder of its own"):
        load_problem(folder)
