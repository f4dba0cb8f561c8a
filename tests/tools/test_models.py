import pytest

from grader import load_problem
from grader.tools.admission.check import gather_evidence
from grader.tools.admission.judge import judge_tests

PROBLEM = """
import torch
class Model(torch.nn.Module):
    def forward(self, x): return {}
def get_inputs(): return [torch.rand(20, 30)]
def get_init_inputs(): return []
"""


def problem(folder, formula):
    (folder / "problem.py").write_text(PROBLEM.format(formula))
    return load_problem(folder / "problem.py")


@pytest.mark.parametrize(
    ("formula", "failed"),
    [("x.exp()", set()), ("x.relu()", set()), ("x * 1e-6", set()), ("x * 0 + 1", {"constant", "stale_answer"})],
)
def test_a_problem_that_the_strict_checks_rescue_passes(engine, tmp_path, formula, failed):
    findings = judge_tests(gather_evidence(engine, problem(tmp_path, formula), "cpu"))
    worthless = {"zeros", "constant", "input_returned", "stale_answer"}
    failures = {each.test for each in findings if each.status == "fail"}
    assert (failures & worthless if failed else failures) == failed


def test_the_float64_twin_runs_on_a_foreign_format(engine, tmp_path):
    evidence = gather_evidence(engine, problem(tmp_path, "(x + 1e4) - 1e4"), "cpu")
    (twin,) = [each for each in evidence.observations if each.test == "float64_twin"]
    assert twin.share > 1
