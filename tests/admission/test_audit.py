import pytest

from grader import load_problem
from grader.admission.check import gather_evidence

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
    ("formula", "found"), [("x.exp()", []), ("x.relu()", ["the input passes"]), ("x * 1e-6", ["zeros pass"])]
)
def test_the_quick_audit(engine, tmp_path, formula, found):
    weak = engine.inspect(problem(tmp_path, formula), "grader.admission.referee.audit:weaknesses", device="cpu")
    assert weak == found


def test_the_float64_twin_runs_on_a_foreign_format(engine, tmp_path):
    evidence = gather_evidence(engine, problem(tmp_path, "(x + 1e4) - 1e4"), "cpu")
    (twin,) = [each for each in evidence.observations if each.test == "float64_twin"]
    assert twin.share > 1
