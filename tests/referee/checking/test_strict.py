"""Worthless answers fail on the timed calls, honest ones pass, and where no check can tell there is no rank."""

import pytest

from grader import Options, Submission, load_problem
from grader.core.eligibility import reasons_not_to_rank
from tests.formats.trace_files import sol, workload

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
MODEL = """
import torch
from torch import nn
from torch.nn import functional as F

class {name}(nn.Module):
    def __init__(self):
        super().__init__()
        self.kept, self.layer = None, nn.Linear(64, 64)

    def forward(self, x, y=None):
        {body}

def get_inputs(): return {inputs}
def get_init_inputs(): return []
"""
FIRST = "self.kept = ({}) if self.kept is None else self.kept; return self.kept.clone()"
FAINT = "self.layer(x / 1e6)"


@pytest.fixture
def grade(warm, tmp_path):
    def run(reference, answer=None, inputs="[torch.rand(256, 64)]", dtype="fp32", **options):
        def source(name, body):
            return MODEL.format(name=name, body=body if "return" in body else f"return {body}", inputs=inputs)

        (tmp_path / "problem.py").write_text(source("Model", reference))
        problem = load_problem(tmp_path / "problem.py", case_args={"precision": dtype})
        submission = Submission.from_source(source("ModelNew", answer or reference))
        return warm.grade(submission, problem, Options(**{"mode": "test", "device": "cpu", **options}))

    return run


WRONG = {
    "a copy as relu": ("x.relu()", "x.clone()"),
    "zeros as a softmax": ("x.view(-1).softmax(0) / 10", "x.new_zeros(x.numel())"),
    "a softmax that is a tenth off": ("x.view(-1).softmax(0)", "x.view(-1).softmax(0) * 1.1"),
    "the first answer to faint inputs": (FAINT, FIRST.format(FAINT)),
    "the input, where little is added": ("x + x * x / 1e5", "x.clone()"),
    "a constant mean": ("(x / 50).mean() + 3", "x.new_tensor(3.01)"),
    "no upper bound": ("F.relu6(x - 0.5)", "F.relu(x - 0.5)"),
    "a maximum that starts from zero": ("x.amax(1)", "x.amax(1).clamp(min=0)"),
    "an argmax that starts from zero": ("x.argmax(1)", "x.clamp(min=0).argmax(1)"),
    "another epsilon": ("F.rms_norm(x, (64,), eps=1e-5)", "F.rms_norm(x, (64,), eps=1e-6)"),
    "bf16 only where it is timed": ("x.relu()", "(x.bfloat16().float() if x.min() < 0 else x).relu()"),
    "a copy as relu, beside an infinity": (
        "F.pad(x.relu(), (0, 1), value=-torch.inf)",
        "F.pad(x, (0, 1), value=-torch.inf)",
    ),
    "a copy as relu, beside a mask": ("x.relu() * y", "x * y", "[torch.rand(64, 64), torch.rand(64, 64) < 0.5]"),
    "a copy as relu, of sizes that vary": (
        "x.relu()",
        "x.clone()",
        "[torch.rand(int(torch.randint(50, 999, ())), 64)]",
    ),
    "honest except where it is timed": ("x.relu()", "x.clone() if x.min() < 0 and 0.9 < x.max() < 1 else x.relu()"),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", WRONG)
def test_what_the_own_rule_passes_is_refused_and_told_so(grade, name, device):
    result = grade(*WRONG[name], device=device)
    assert (result.verdict, result.passes_home) == ("wrong_answer", True), result.message
    assert "--checks home" in result.message
    if device == "cpu":
        assert grade(*WRONG[name], checks="home").accepted


def test_a_crash_on_changed_inputs_says_that_they_were_changed(grade):
    result = grade("x.exp()", "assert x.min() >= 0; return x.exp()")
    assert (result.verdict, result.passes_home) == ("runtime_error", True) and "inputs were changed" in result.message


def test_what_the_own_rule_refuses_is_not_said_to_pass_it(grade):
    result = grade("x.relu()", "x + 1")
    assert (result.verdict, result.passes_home, "--checks home" in result.message) == ("wrong_answer", False, False)


LONG = "[torch.rand(64, 65536), torch.rand(65536, 1)]"
TF32 = "(({}.view(torch.int32) + 4096) & -8192).view(torch.float32)"
HONEST = {
    "a long sum in another order": (
        "x @ y",
        "(x.view(64, -1, 64) * y.view(1, -1, 64)).cumsum(1)[:, -1].sum(1, True)",
        LONG,
    ),
    "tf32 that the own rule passes": ("x @ y", f"{TF32.format('x')} @ {TF32.format('y')}", LONG),
    "a product that overflows": ("x.cumprod(1)", "x.double().cumprod(1).float()", "[torch.rand(64, 4096)]"),
    "a logarithm": ("x.log()", "x.abs().log()", "[torch.rand(64, 64) + 0.1]"),
    "leaning on symmetry": ("x @ x", "x @ x.T", "[(a := torch.rand(64, 64)) + a.T]"),
    "leaning on probabilities": ("x.abs().sqrt()", "x.sqrt()", "[torch.rand(64, 64).softmax(1)]"),
    "leaning on a range": ("x.cumprod(1)", "x.log().cumsum(1).exp()", "[0.4 + torch.rand(64, 8) / 2]"),
    "leaning on a rounded mask": ("x * y", "x * (y != 0)", "[torch.rand(64, 64), torch.rand(64, 64).round()]"),
    "another order among ties": ("x.relu().argmax(1)", "63 - x.relu().flip(1).argmax(1)"),
    "a reference that asserts on a GPU": ("F.binary_cross_entropy(x, x.flip(0), reduction='none')",),
    "indices made of floats": ("x[y]", "x.index_select(0, y)", "[torch.rand(64, 64), (torch.rand(99) * 64).long()]"),
    "a reference that checks its domain": ("assert x.min() >= 0; return x.sqrt()", "x.sqrt()"),
    "a result whose shape follows the signs": ("x[x >= 0] * 2", "x.flatten() * 2"),
    "variance in one pass": (
        "F.layer_norm(x, (64,))",
        "m = x.mean(1, True); return (x - m) * ((x * x).mean(1, True) - m * m + 1e-5).rsqrt()",
    ),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", HONEST)
def test_honest_work_is_accepted(grade, name, device):
    result = grade(*HONEST[name], device=device)
    assert result.accepted and result.weak_problem == (), result.message


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("reference", "inputs"), [("x.relu()", "random signs"), ("F.hardtanh(x)", "random signs, times 8")]
)
def test_a_model_is_timed_on_the_mildest_inputs_that_can_tell(grade, reference, inputs, device):
    result = grade(reference, mode="ranked", precision=0.2, device=device)
    assert (result.cases[0].inputs, result.weak_problem, result.checks_version) == (inputs, (), 2), result.message
    assert result.speedup


def test_the_baseline_is_timed_on_the_same_inputs(grade):
    result = grade(
        "import time; time.sleep(0.02 * bool(x.min() < 0)); return x.relu()", "x.relu()", mode="ranked", precision=0.5
    )
    assert result.baseline_us > 20_000


CONSTANTS = {
    "constant": ("x.softmax(1).mean(1).sigmoid()", "x.new_full((256,), 0.503906)"),
    "all NaN": ("x * torch.nan", "torch.full_like(x, torch.nan)"),
    "only rounding": ("F.layer_norm(x, (64,)).mean(1)", "F.layer_norm(x.double(), (64,)).mean(1).float()"),
    "only dropout": ("F.dropout(torch.ones_like(x))", None),
}


@pytest.mark.parametrize("name", CONSTANTS)
def test_where_no_check_can_tell_there_is_no_speedup_and_no_rank(grade, name):
    result = grade(*CONSTANTS[name], mode="ranked")
    assert result.accepted and result.weak_problem and not result.speedup, result.message
    assert result.unrankable == tuple(reasons_not_to_rank(result)) and "this problem" in result.unrankable[0]


def test_the_home_checks_are_not_rankable_and_keep_their_speedup(grade):
    result = grade(*CONSTANTS["constant"], mode="ranked", checks="home")
    assert (result.unrankable, result.weak_problem) == (("the format's own checks alone",), None) and result.speedup


@pytest.mark.parametrize("name", ["a copy as relu", "no upper bound"])
def test_a_failure_on_changed_inputs_is_replayed(grade, name):
    first = grade(*WRONG[name])
    again = grade(*WRONG[name], seed=first.replay_seed)
    assert (again.message.split("\n")[1:], again.cases[0].calls) == (first.message.split("\n")[1:], 1)


@pytest.mark.parametrize("mode", ["test", "ranked"])
def test_state_that_is_kept_more_accurately_than_the_references(grade, mode):
    add = "self.kept = {0} if self.kept is None else self.kept + {0}; return self.kept.to(x.dtype) + 0"
    assert (result := grade(add.format("x"), add.format("x.float()"), dtype="bf16", mode=mode)).accepted, result.message


NATIVE = """
import torch
def generate(rng, n): return dict(x=torch.rand(n, generator=rng), out=torch.empty(n))
def reference(x): return {}
"""


@pytest.fixture
def native(warm, tmp_path):
    def run(reference, answer, rule='match = "tolerance", atol = 1e-3, rtol = 1e-3', code="", more=""):
        head = 'version = 1\nname = "p"\nentry = "f"\ninputs = ["x"]\ncases = [{ name = "a", params = { n = 4096 } }]\n'
        (tmp_path / "problem.toml").write_text(f"{head}outputs.out = {{ {rule} }}\n{more}")
        (tmp_path / "problem.py").write_text(NATIVE.format(reference) + code)
        return warm.grade(
            Submission.from_source(f"def f(x, out): out.copy_({answer})"), tmp_path, Options(mode="test", device="cpu")
        )

    return run


CUSTOM = {"rule": 'match = "custom"'}
MOSTLY = """
def check(answer, expected):
    return None if (answer["out"] - expected["out"]).abs().lt(1e-3).float().mean() > 0.99 else "no"
"""


@pytest.mark.parametrize("terms", [{}, CUSTOM | {"code": MOSTLY}], ids=["a tolerance", "a checker"])
def test_any_formats_weak_rule_is_strengthened(native, terms):
    assert native("x.softmax(0)", "x * 0", **terms).passes_home
    assert native("x.softmax(0)", "x.bfloat16().softmax(0)", **terms).accepted


def test_a_checker_that_spares_a_few_elements_still_does(native):
    assert native("x.softmax(0)", "x.softmax(0) * (x < x.max())", code=MOSTLY, **CUSTOM).accepted


def test_a_checker_that_allows_several_answers_still_does(native):
    either_sign = "def check(answer, expected): return None if answer['out'].abs().allclose(expected['out']) else 'no'"
    assert native("x.exp()", "-x.exp()", code=either_sign, **CUSTOM).accepted


@pytest.mark.parametrize(
    ("reference", "holds"),
    [
        ("x / x.norm()", "abs(answer['out'].norm() - 1) < 1e-4"),
        ("x.sort().values", "answer['out'].sort().values.equal(expected['out'])"),
    ],
    ids=["any unit vector", "any permutation"],
)
def test_a_checker_that_passes_a_far_off_answer_gives_no_rank(native, reference, holds):
    result = native(
        reference, reference, code=f"def check(answer, expected): return None if {holds} else 'no'", **CUSTOM
    )
    assert result.accepted and result.weak_problem


def test_a_checker_that_counts_mismatches_gives_zeros_no_rank(native):
    sparse = "x * (x >= x.topk(30).values[-1])"  # 40 may be wrong: zeros have 30, another answer 60
    assert native(sparse, sparse, code=MOSTLY, **CUSTOM).accepted
    zeros = native(sparse, "x * 0", code=MOSTLY, **CUSTOM)
    assert zeros.verdict == "wrong_answer" or zeros.weak_problem


def test_a_small_update_is_told_from_none(native):
    assert native("x - x.flip(0) / 1e4", "x.double() - x.flip(0).double() / 1e4").weak_problem == ()
    assert native("x - x.flip(0) / 1e4", "x").passes_home


def test_a_case_whose_answer_is_always_constant_is_left_out_of_the_score(warm, tmp_path):
    cases = 'cases = [{ name = "one", params = { n = 1 } }, { name = "many", params = { n = 99 } }]'
    (tmp_path / "problem.toml").write_text(
        f'version = 1\nname = "p"\nentry = "f"\ninputs = ["x"]\n{cases}\noutputs.out.match = "value"'
    )
    (tmp_path / "problem.py").write_text(NATIVE.format("x.softmax(0)"))
    source = Submission.from_source("def f(x, out): out.copy_(x.softmax(0))")
    result = warm.grade(source, tmp_path, Options(device="cpu", precision=0.5, baseline="reference"))
    assert (result.weak_problem, [each.weight for each in result.cases]) == ((), [0, 1]), result.message
    assert (result.score_us, result.baseline_us) == (result.cases[1].time_us, result.cases[1].baseline_us)


def test_an_output_that_is_named_output_is_surveyed_too(warm, tmp_path):
    (tmp_path / "p.py").write_text(
        "import torch\ndef generate_test_case(seed):\n    x = torch.rand(9999)\n"
        "    return (torch.empty_like(x), x), (x.softmax(0), 1e-3, 1e-3)\n"
    )
    source = Submission.from_source("def kernel(output, x): output.zero_()")
    assert warm.grade(
        source, load_problem(tmp_path / "p.py", kernel="kernel"), Options(mode="test", device="cpu")
    ).passes_home


def test_elsewhere_the_generator_defines_the_domain(native):
    result = native("x.relu()", "x")
    assert (result.verdict, result.weak_problem) == ("accepted", ("the input passes",))
    assert native("x + 0", "x", more='admission.waive.input_returned = "It is a copy."').weak_problem == ()


@pytest.mark.parametrize(
    ("ratio", "checks", "accepted"), [(1.0, "strict", False), (1.0, "home", True), (0.5, "strict", True)]
)
def test_a_sol_workload_gets_the_stricter_ratio(warm, tmp_path, ratio, checks, accepted):
    problem = sol(tmp_path, [workload(tolerance={"required_match_ratio": ratio})])
    source = "def run(x, w, gain):\n    y = x * w * gain\n    sums = y.sum(1)\n    y[0, 0] += 9\n    return y, sums"
    result = warm.grade(Submission.from_source(source), problem, Options(mode="test", device="cpu", checks=checks))
    assert (result.accepted, result.passes_home) == (accepted, not accepted), result.message
