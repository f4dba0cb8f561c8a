import contextlib
import dataclasses
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.files import TooLarge
from grader.errors import UsageError
from grader.formats import parcel
from grader.formats.find import load_problem
from grader.formats.parcel import Parcel
from grader.host.paths import cache_folder
from tests.batch.conftest import PROBLEM
from tests.children import ROOT
from tests.formats import trace_files

SOURCE = PROBLEM.format("2 * x", "randn")
RELEASED = ROOT / "tests/released/0.1.0"
FOREIGN = ["gpu_mode", "hf_kernels/benchmarks/benchmark.py", "kernelbench.py", "pygpubench_double.py"]


def assert_travels(problem):
    copy = load_problem(Parcel.decode(Parcel.of(problem).encoded))
    assert (copy.foreign, problem.foreign, copy.path == problem.path) == (True, False, False)
    assert dataclasses.replace(copy, foreign=False, path=problem.path, settings=problem.settings) == problem


@pytest.mark.parametrize("name", ["axpy", *(f"foreign/{each}" for each in FOREIGN)])
def test_a_problem_arrives_the_same_but_foreign(name):
    assert_travels(load_problem(RELEASED / name))


def test_so_do_those_whose_files_lie_around_them(gpu_mode, tmp_path):
    for path in (gpu_mode(), trace_files.sol(tmp_path / "sol"), trace_files.flashinfer(tmp_path / "flashinfer")):
        assert_travels(load_problem(path))


def test_source_has_the_digest_of_its_file_and_none_of_it_runs(write, tmp_path):
    source = f"{SOURCE}\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    problem = load_problem({"source": "\ufeff" + source.replace("\n", "\r\n"), "filename": "Double.py"})
    assert (problem.name, problem.foreign, (tmp_path / "ran").exists()) == ("Double", True, False)
    assert problem.sha256 == load_problem(write("other.py", source)).sha256


@pytest.mark.parametrize("key", ["files", "templates"])
@pytest.mark.parametrize("is_absolute", [True, False])
def test_a_task_cannot_name_a_file_of_the_host(gpu_mode, write, key, is_absolute):
    secret = write("secret.py", "x = 1\n")
    named = str(secret) if is_absolute else "../" * 30 + str(secret)
    listed = [{"name": "reference.py", "source": "reference.py"}, {"name": "secret.py", "source": named}]
    folder = gpu_mode(**{"files": listed[:1], key: listed if key == "files" else {"Python": named}})
    with pytest.raises(UsageError, match="did not come with it"):
        load_problem(Parcel(files={path.name: path.read_bytes() for path in folder.iterdir()}))


@pytest.mark.parametrize(
    "given", [{}, {"source": b""}, {"source": SOURCE, "path": "/"}, {"source": "", "filename": "a"}]
)
def test_other_mappings_are_refused(given):
    with pytest.raises(UsageError, match="A problem that comes as source"):
        load_problem(given)


def test_a_large_problem_does_not_travel(monkeypatch):
    monkeypatch.setattr(parcel, "MAX_BYTES", 100)
    with pytest.raises(TooLarge, match="Install it on the workers"):
        Parcel.of(load_problem("relu"))


def test_a_copy_that_is_long_unused_goes_when_another_comes(monkeypatch, tmp_path):
    monkeypatch.setenv("GRADER_HOME", str(tmp_path))
    old, used = (load_problem({"source": f"{SOURCE}# {number}\n"}) for number in range(2))
    for each in (cache_folder() / "problems").iterdir():
        os.utime(each, (0, 0))
    load_problem({"source": f"{SOURCE}# 1\n"}), load_problem({"source": SOURCE})
    assert [os.path.exists(each.path) for each in (old, used)] == [False, True]


STORED = b'{"files":{"a.py":"eCA9IDEK"},"format":1,"name":null,"path":"a.py"}'


def test_format_1_stays_readable():
    assert Parcel.decode(STORED).files == {"a.py": b"x = 1\n"} and Parcel.decode(STORED).encoded == STORED


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.integers(0, len(STORED)), st.integers(0, 9), st.binary(max_size=4) | st.sampled_from([b"../", b"/", b"2"]))
def test_a_damaged_parcel_raises_nothing_but_usage_error(start, length, patch):
    with contextlib.suppress(UsageError):
        found = Parcel.decode(STORED[:start] + patch + STORED[start + length :])
        assert not any(name.startswith(("/", "../")) for name in found.files)
