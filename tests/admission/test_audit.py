import pytest

from grader import Options, Submission, load_problem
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


def test_a_grading_uses_the_audit_that_was_made_ahead(engine, tmp_path, monkeypatch):
    weak = problem(tmp_path, "x.abs()")
    engine.audit_ahead(weak, "cpu")
    monkeypatch.setattr(engine, "inspect", lambda *_, **__: pytest.fail("It was audited again."))
    result = engine.judge(Submission.from_source(weak.baseline), weak, Options(device="cpu", mode="test", audit=True))
    assert (result.verdict, result.weak_problem) == ("accepted", ("the input passes",))


def test_the_float64_twin_runs_on_a_foreign_format(engine, tmp_path):
    evidence = gather_evidence(engine, problem(tmp_path, "(x + 1e4) - 1e4"), "cpu")
    (twin,) = [each for each in evidence.observations if each.test == "float64_twin"]
    assert twin.share > 1
