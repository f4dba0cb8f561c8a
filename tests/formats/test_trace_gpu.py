"""The SOL-ExecBench and Tensara fixtures, on a GPU."""

import typing

import pytest
import torch

from grader import Options, Submission, load_problem
from grader.formats.trace.plan import Argument
from grader.formats.trace.referee.inputs import _FILLS, filled
from grader.formats.trace.referee.tolerance import compare
from grader.formats.trace.schema import DType, Tolerance
from tests.formats.test_tensara import DEFINITION
from tests.formats.test_trace_solutions import TRITON
from tests.formats.trace_files import sol, solution, workload

pytestmark = pytest.mark.gpu

IN_CUDA = """
#include <cstddef>
__global__ void stats(const float* table, float gain, float* sums, int* peaks, const size_t* shape) {
    size_t row = threadIdx.x;
    if (row >= shape[0]) return;
    table += row * shape[1];
    for (size_t at = 0; at < shape[1]; at++) {
        sums[row] += table[at] * gain;
        if (table[at] > table[peaks[row]]) peaks[row] = at;
    }
}
extern "C" void solution(const float* table, float gain, float* sums, int* peaks, const size_t* shape, size_t) {
    stats<<<1, 64>>>(table, gain, sums, peaks, shape);
    cudaDeviceSynchronize();
}
"""


def test_a_triton_solution_is_timed_beside_its_reference(warm, tmp_path):
    main = f"{TRITON}\ndef go(x, *rest):\n    kernel[(len(x),)](x, *rest)\n"
    file = solution(tmp_path / "s.json", {"main.py": main}, languages=["triton"])
    result = warm.grade(file, sol(tmp_path, [workload()]), Options(device="cuda:0"))
    assert result.accepted and result.speedup, (result.message, result.notes)


def test_a_tensara_solution_in_cuda_is_timed_and_zeros_are_refused(warm, write):
    problem = load_problem(write("row-stats/def.py", DEFINITION))
    result = warm.grade(write("mine.cu", IN_CUDA), problem, Options(device="cuda:0", cases=("40*",)))
    assert result.accepted and result.score_us, result.message
    zeros = warm.grade(Submission.from_source(problem.template), problem, Options(device="cuda:0", mode="test"))
    assert zeros.verdict == "wrong_answer", zeros.message


@pytest.mark.holds_gpu
def test_every_fill_and_dtype_is_drawn_and_compared():
    dtypes = [each for each in typing.get_args(DType) if each != "float4_e2m1"]
    pairs = [(dtype, fill) for dtype in dtypes for fill in ("random", "zeros")] + [
        ("bfloat16", each) for each in _FILLS
    ]
    for dtype, fill in pairs:
        drawn = filled(Argument("a", dtype, (8, 8), fill), torch.device("cuda"))
        assert drawn.is_cuda and compare("a", drawn, drawn, Tolerance(), is_sol=True).fault is None, (dtype, fill)
