import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from grader.errors import ProblemError, UsageError
from grader.formats.catalog import Catalog
from grader.formats.find import BUNDLED, installed_paths, installed_problems, load_problem, missing_problems
from grader.formats.gpumode.checkout import VARIABLE
from grader.formats.starter import write_starter

MODEL = "raise SystemExit(9)\nclass Model: pass\ndef get_inputs(): pass\ndef get_init_inputs(): pass\n"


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
    (info / "entry_points.txt").write_text("[grader.problems]\nrelu = contest.first\n")
    assert tmp_path / "contest" / "first" in installed_paths()


def test_loading_imports_no_torch_and_runs_no_problem_code(tmp_path):
    shutil.copytree(BUNDLED / "_starter", tmp_path / "p")
    (tmp_path / "p" / "problem.py").write_text("raise SystemExit(9)")
    code = "import sys, grader.formats.find as f; f.load_problem(sys.argv[1]); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "p"], cwd=BUNDLED.parent).returncode == 0


def test_an_entry_point_may_name_one_file_and_a_missing_one_is_reported(write, tmp_path, monkeypatch):
    inner, top = write("pack/swish.py", MODEL), write("lone.py", MODEL)
    write("pack-1.dist-info/METADATA", "Name: pack\nVersion: 1\n")
    write("pack-1.dist-info/entry_points.txt", "[grader.problems]\na = pack.swish\nb = lone\nc = pack.absent\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [load_problem(name).path for name in "ab"] == [str(inner), str(top)]
    assert list(missing_problems()) == ["c"]
    with pytest.raises(ProblemError, match=r"pack\.absent"):
        load_problem("c")


def test_a_leaderboard_is_a_name_everywhere_but_a_worker_ignores_its_current_folder(gpu_mode, tmp_path, monkeypatch):
    folder = gpu_mode()
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path / "checkout")
    assert load_problem("scale_v2").path == str(folder)
    assert "scale_v2" not in installed_problems()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, str(tmp_path / "checkout"))
    assert load_problem("scale_v2").path == str(installed_problems()["scale_v2"]) == str(folder)


def test_case_arguments_and_a_kernel_name(write):
    file = write("p.py", "def generate_test_case(n, seed): pass\n")
    problem = load_problem(file, case_args={"n": [1, 2], "kind": "3"}, kernel="mine")
    assert (problem.entry, [case.params for case in problem.cases]) == ("mine", [{"n": [1, 2], "kind": "3"}])
    assert [case.params for case in load_problem(file, case_args=["n=1", "n=2"]).cases] == [{"n": 1}, {"n": 2}]
    with pytest.raises(UsageError, match="JSON"):
        load_problem(file, case_args={"n": object()})


@pytest.fixture
def shelf(write, gpu_mode, tmp_path):
    for name in ("level1/25_Swish", "level1/3_Bmm", "level2/25_Conv"):
        write(f"bench/{name}.py", MODEL)
    write("bench/level1/4_Broken.py", "def (")
    write("bench/tool.py", "x = 1\n")
    write_starter(tmp_path / "own" / "first")
    write("own/first/submissions/model.py", MODEL)
    gpu_mode()
    return tmp_path


def test_a_catalog_lists_every_format_in_order(shelf):
    names = ["bench/level1/3_Bmm", "bench/level1/25_Swish", "bench/level2/25_Conv", "scale_v2", "own/first"]
    assert list(Catalog(shelf).problems()) == names
    assert list(Catalog(shelf / "own/first").problems()) == ["first"]
    assert Catalog(shelf / "bench/level1/3_Bmm.py").problems() == {"3_Bmm": shelf / "bench/level1/3_Bmm.py"}


def test_a_catalog_finds_short_names(shelf):
    catalog, swish = Catalog(shelf), shelf / "bench/level1/25_Swish.py"
    for name in ("level1/25", "25_Swish", "25_Swish.py", "bench/level1/25_Swish"):
        assert catalog.find(name) == swish
    assert Catalog(swish.parent).find("level1/25") == swish
    assert load_problem(f"{swish.parent}/25").path == load_problem("25", under=swish.parent).path == str(swish)
    assert catalog.find("scale_v2") == catalog.find("set/scale_py") == shelf / "checkout/problems/set/scale_py"
    assert catalog.find(load_problem(shelf / "own/first").name) == shelf / "own/first"
    with pytest.raises(UsageError, match="25_Swish, bench/level2/25_Conv"):
        catalog.find("25")
    with pytest.raises(UsageError, match="no problem named 'tool'"):
        catalog.find("tool")
    with pytest.raises(ProblemError, match="line 1"):
        load_problem("level1/4", under=shelf)


def test_a_catalog_never_leaves_its_folder(shelf):
    inside = shelf / "bench/level2"
    (inside / "out").symlink_to(shelf / "own")
    (inside / "out.py").symlink_to(shelf / "bench/level1/3_Bmm.py")
    (inside / "loop").symlink_to(inside)
    catalog = Catalog(inside)
    assert list(catalog.problems()) == ["25_Conv"]
    for name in ("../level1/3_Bmm.py", str(shelf / "own/first"), "out/first", "out", "relu", "", "\0"):
        with pytest.raises(UsageError, match="no problem named"):
            catalog.find(name)


@pytest.mark.parametrize("package", ["kernels.benchmarks", "kernels._internals.benchmarks"])
def test_hugging_face_workloads_are_found_where_newer_releases_keep_them(package, write, graded, monkeypatch, tmp_path):
    write("site/kernels/__init__.py", "raise ImportError")
    write("site/kernels/_internals/benchmarks/__init__.py", "from .negate import Negate")
    write(
        "site/kernels/_internals/benchmarks/negate.py",
        """
        import torch
        from kernels._internals.benchmark import Benchmark

        class Negate(Benchmark):
            def setup(self):
                self.x = torch.randn(8)
            def benchmark_base(self):
                self.out = self.kernel.neg(self.x)
            def verify_base(self):
                return -self.x
        """,
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    file = write("b.py", f"from {package} import Negate\nclass Mine(Negate): pass\n")
    assert graded("from torch import neg", file).verdict == "accepted"
    assert graded("from torch import positive as neg", file).verdict == "wrong_answer"
