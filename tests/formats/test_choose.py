import pytest

from grader.errors import UsageError
from grader.formats.choose import choose
from grader.formats.gpumode.checkout import VARIABLE, leaderboard_header
from grader.formats.table import describe

HEADER = "#!POPCORN leaderboard scale_v2\n#!POPCORN gpus H100 A100\n"


@pytest.fixture(autouse=True)
def no_checkout_nearby(monkeypatch, tmp_path):
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path)


def chosen(problem, source=""):
    return choose(problem and str(problem), source, (), None)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (HEADER, "scale_v2"),
        ("\ufeff# a note\r\n//!POPCORN Leaderboard sort\r\n", "sort"),
        ("# a note\n\n#!POPCORN leaderboard late\n", "late"),
        ('"""Mine."""\r\nimport torch\r\n#!POPCORN nonsense\r\n#!POPCORN leaderboard late\r\n', "late"),
        (f"{HEADER}import torch\n#!POPCORN leaderboard late\n", "scale_v2"),
        ("#!POPCORN gpu H100\n", None),
        ("", None),
    ],
)
def test_headers(source, name):
    assert leaderboard_header(source) == name


@pytest.mark.parametrize("source", ["#!POPCORN", "#!POPCORN leaderboard", "#!POPCORN colour red", HEADER * 2])
def test_bad_headers(source):
    with pytest.raises(UsageError, match="POPCORN"):
        leaderboard_header(source)


def test_a_header_is_resolved_against_a_checkout(gpu_mode, tmp_path, monkeypatch):
    folder = gpu_mode()
    for place in (tmp_path / "checkout", tmp_path / "checkout/problems", folder):
        assert chosen(place, HEADER).path == str(folder)
    with pytest.raises(UsageError, match=VARIABLE):
        chosen(None, HEADER)
    monkeypatch.chdir(folder)
    assert chosen(None, HEADER).path == str(folder)


def test_names_and_directories_are_found_in_the_named_checkout(gpu_mode, tmp_path, monkeypatch):
    folder = gpu_mode()
    monkeypatch.setenv(VARIABLE, str(tmp_path / "checkout"))
    assert chosen("scale_v2").path == chosen("set/scale_py").path == str(folder)
    assert chosen("relu").name == "relu"
    with pytest.raises(UsageError, match="Did you mean scale_v2"):
        chosen(None, "#!POPCORN leaderboard scale_v3")


def test_a_header_may_name_the_folder_unless_two_problems_share_that_name(gpu_mode, write, tmp_path):
    folder, header = gpu_mode(), "#!POPCORN leaderboard scale_py"
    assert chosen(tmp_path / "checkout", header).name == "scale_v2"
    write("checkout/problems/old.yaml", "problems: [{name: scale, directory: old/scale_py}]")
    assert chosen(folder, header).name == "scale_v2"
    with pytest.raises(UsageError, match="no leaderboard 'scale_py'"):
        chosen(tmp_path / "checkout", header)


def test_what_cannot_be_resolved(gpu_mode, tmp_path):
    folder = gpu_mode()
    with pytest.raises(UsageError, match="names the leaderboard 'other', not scale_v2"):
        chosen(folder, "#!POPCORN leaderboard other")
    with pytest.raises(UsageError, match="holds many problems"):
        chosen(tmp_path / "checkout")
    with pytest.raises(UsageError, match="--problem"):
        chosen(None)
    with pytest.raises(UsageError, match="no problem named"):
        chosen("x" * 5000)


def test_flags_are_refused_where_they_mean_nothing(gpu_mode):
    for problem in ("relu", str(gpu_mode())):
        with pytest.raises(UsageError, match="--case-arg"):
            choose(problem, "", ("size=1",), None)
        with pytest.raises(UsageError, match="--kernel"):
            choose(problem, "", (), "f")


def test_other_paths_are_in_no_format(write, tmp_path):
    assert describe(write("script.py", "class Model: pass\n")) is None
    assert describe(write("notes.txt", "def generate_test_case(): pass\n")) is None
    assert describe(tmp_path) is None
