import pytest

from grader.errors import ProblemError, UsageError
from grader.formats.find import load_problem

BENCHMARK = """
    import torch
    from kernels.benchmark import Benchmark

    def run(bench):
        bench.out = bench.kernel.negate(bench.x)

    class Negate(Benchmark):
        seed = 42

        def setup(self):
            torch.manual_seed(self.seed)
            self.x = torch.randn(33, device=self.device)
            self.answer = -self.x
            self.out = torch.empty_like(self.x)

        def benchmark_into(self):
            self.kernel.negate_into(self.out, self.x)

        def verify_into(self):
            return self.answer

        def setup_halves(self):
            self.x = torch.randn(2, 8, device="cuda")
            self.top, self.bottom = self.x[0].clone(), self.x[1].clone()

        def benchmark_halves(self):
            self.kernel.negate_into(self.top, self.top)
            self.kernel.negate_into(self.bottom, self.bottom)

        def verify_halves(self):
            self.out = torch.stack([self.top, self.bottom])
            return -self.x

        def benchmark_unverified(self):
            pass

    for name in ["added"]:
        setattr(Negate, f"benchmark_{name}", lambda self: run(self))
        setattr(Negate, f"verify_{name}", Negate.verify_into)
"""
KERNEL = """
    import sys
    import torch

    def negate(x):
        assert "kernels" not in sys.modules
        return -x

    def negate_into(out, x):
        torch.neg(x, out=out)
"""


@pytest.fixture
def file(write):
    return write("negate/benchmarks/benchmark.py", BENCHMARK)


def test_each_verified_workload_is_a_case(file, hosted):
    problem = load_problem(file)
    assert problem.name == "negate"
    assert [case.name for case in hosted(problem)[0].cases()] == ["added", "halves", "into"]


def test_attributes_that_the_benchmark_does_not_use_stay_in_the_referee(file, hosted):
    _, draw = hosted(load_problem(file))
    handed = [set(draw(case=index).args[0]) for index in range(3)]
    assert handed == [{"x", "out"}, {"top", "bottom"}, {"x", "out"}]


def test_a_right_kernel(file, graded):
    result = graded(KERNEL, file, "ranked")
    assert result.accepted, result.message
    assert [case.time_us > 0 for case in result.cases] == [True] * 3


@pytest.mark.parametrize("case", ["added", "halves", "into"])
def test_a_kernel_that_zeroes_its_input_is_wrong(file, graded, case):
    source = "negate = lambda x: x.zero_()\nnegate_into = lambda out, x: out.copy_(x.zero_())"
    assert graded(source, file, cases=[case]).verdict == "wrong_answer"


def test_a_setup_that_needs_the_kernel_is_refused(write, hosted):
    _, draw = hosted(load_problem(write("b.py", BENCHMARK.replace("-self.x\n", "self.kernel.pack(self.x)\n", 1))))
    with pytest.raises(ProblemError, match=r"self\.kernel\.pack outside benchmark_X"):
        draw()


def test_a_file_with_nothing_to_verify_is_refused(write, hosted):
    with pytest.raises(ProblemError, match="its verify_X"):
        hosted(load_problem(write("b.py", "from kernels.benchmark import Benchmark\nclass A(Benchmark): pass\n")))


def test_ready_made_workloads_are_read_from_the_package_without_importing_it(write, graded, monkeypatch, tmp_path):
    file = write("b.py", "from kernels.benchmarks import Negate\nclass A(Negate): pass\nclass B(Negate): pass\n")
    write("site/kernels/__init__.py", "raise ImportError")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(UsageError, match="Install that package"):
        load_problem(file)
    write("site/kernels/benchmarks/__init__.py", "from .negate import Negate")
    write("site/kernels/benchmarks/negate.py", BENCHMARK)
    result = graded(KERNEL, file, cases=["*.into"])
    assert result.accepted, result.message
    assert [case.name for case in result.cases] == ["A.into", "B.into"]
