import pytest

from grader.build.toolchain import TOOLS
from grader.tools.admission.check import check_problem


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["nvfp4_swizzle", "relu", "top_k", "matmul", "causal_conv1d"])
def test_a_bundled_problem_passes_its_check(engine, name, device):
    report = check_problem(engine, name, device)
    assert report.passed, [each for each in report.findings if each.status == "fail"]
    assert {each.test for each in report.findings if each.status == "warn"} <= {"clock_floor", "host_reach"}
    graded = [each.message for each in report.findings if (each.test, each.status) == ("submissions", "pass")]
    assert all(any(f"got {verdict}" in message for message in graded) for verdict in ("accepted", "wrong_answer"))
    outcomes = {each.message.split()[0]: each.status for each in report.findings if each.test == "submissions"}
    for file, status in outcomes.items():
        if tool := {"cu": "nvcc", "cpp": "c++", "mojo": "mojo"}.get(file.rpartition(".")[2]):
            for_a_gpu = file.endswith((".cu", "gpu.mojo"))
            assert (status == "pass") == (for_a_gpu == (device == "cuda") and bool(TOOLS[tool].version())), file
    assert any(file.endswith(".cu") for file in outcomes)
    assert device == "cpu" or not report.skipped_cases
    if name == "matmul":
        assert [each for each, passes in report.precisions.items() if passes] == ["tf32", "tf32_truncated", "fp16"]
