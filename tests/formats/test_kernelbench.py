import pytest
import torch

from grader.clerk import exposure
from grader.errors import UsageError
from grader.formats.choose import choose
from grader.formats.find import load_problem

PROBLEM = """
    import torch
    import torch.nn as nn

    rows, width = 6, 8

    class Model(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.table = nn.Embedding(10, width)
            self.norm = nn.BatchNorm1d(width)

        def forward(self, x, indices):
            return self.norm(x.mul_(2) + self.table(indices))

    def get_inputs():
        return [torch.rand(rows, width), torch.randint(0, 10, (rows,))]

    def get_init_inputs():
        return [width]
"""
SUBMISSION = """
    import torch

    class ModelNew(torch.nn.Module):
        def __init__(self, size):
            super().__init__()
            self.table = torch.nn.Embedding(10, size)

        def forward(self, x, indices):
            assert indices.dtype == torch.int64 and len(x) == rows and not torch.is_grad_enabled()
            return torch.nn.functional.batch_norm(2 * x + self.table.weight[indices], None, None, training=True)
"""


@pytest.fixture
def file(write):
    return write("level 1/7_Émbed.py", PROBLEM)


def test_precision_casts_only_the_floats(file, hosted):
    task, draw = hosted(choose(str(file), "", ("precision=bf16",), None))
    call = draw()
    assert [each.dtype for each in call.args] == [torch.bfloat16, torch.int64]
    assert task.check(call, task.reference(call)) is None


@pytest.mark.parametrize(
    "flag", ["precision=fp8", "precision=[1]", "rows=3", "atol=-1", "rtol=true", "eval=1", "backend=hip"]
)
def test_other_case_arguments_are_refused(file, flag):
    with pytest.raises(UsageError, match="precision="):
        choose(str(file), "", (flag,), None)


def test_weights_stay_for_a_case_and_inputs_change(file, hosted):
    task, draw = hosted(load_problem(file))
    first, second = draw(1), draw(2)
    assert first.setup == second.setup
    assert "differ" in task.check(second, task.reference(first))


def test_ranked_grading_reports_the_speedup(file, graded):
    result = graded(SUBMISSION, file, "ranked")
    assert result.accepted, result.message
    assert result.speedup == pytest.approx(result.baseline_us / result.score_us, rel=1e-2)


def test_the_template_is_accepted(file, graded):
    result = graded(load_problem(file).template, file)
    assert result.accepted, result.message


@pytest.mark.parametrize(
    ("old", "new"),
    [("super().__init__()", "super().__init__(); torch.rand(1)"), ("training=True)", "training=True).double()")],
    ids=["other weights", "other dtype"],
)
def test_wrong_models(file, graded, old, new):
    assert graded(SUBMISSION.replace(old, new), file).verdict == "wrong_answer"


@pytest.mark.gpu
def test_on_a_gpu(file, graded):
    result = graded(SUBMISSION, file, "ranked", device="cuda")
    assert result.accepted and result.speedup, result.message


def test_tolerances_and_eval_mode_change_the_digest_and_a_backend_is_only_its_precision(file):
    def digest(*case_args):
        return load_problem(file, case_args=case_args).sha256

    assert len({digest(), digest("atol=0.01"), digest("rtol=0.01"), digest("atol=0.02"), digest("eval=true")}) == 5
    assert digest("atol=1e-2", "rtol=0") == digest("rtol=0.0", "atol=0.01")
    assert digest("eval=False") == digest("backend=triton") == digest()
    assert digest("backend=tilelang") == digest("precision=fp16")
    assert digest("backend=thunderkittens") == digest("backend=tilelang", "precision=bf16") == digest("precision=bf16")
    with pytest.raises(UsageError, match="atol only once"):
        digest("atol=0.1", "atol=0.2")


def test_the_sandbox_gets_thunderkittens_folder(file, tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDERKITTENS_ROOT", folder := str(tmp_path / "kittens"))
    policy = exposure.policy(load_problem(file), None, None)
    assert folder in policy["readable"] and policy["environment"]["THUNDERKITTENS_ROOT"] == folder


def test_both_models_are_in_eval_mode_and_a_looser_tolerance_applies(file, graded, hosted):
    rules = {"eval": True, "atol": 1e-2, "rtol": 0}
    source = """
        class ModelNew(Model):
            def forward(self, x, indices):
                assert not self.training
                return 2 * x + self.table(indices) + 0.003  # BatchNorm has seen nothing, and so does nothing
    """
    result = graded(source, load_problem(file, case_args=rules))
    assert (result.verdict, result.cases[0].params) == ("accepted", {"precision": "fp32", **rules}), result.message
    task, draw = hosted(load_problem(file, case_args={"rtol": 0.5}))
    assert (task.rule(draw()).atol, task.rule(draw()).rtol) == (1e-4, 0.5)
