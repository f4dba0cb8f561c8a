"""A deliberately faulty problem for each admission test. They run in this process, with no sandbox."""

import os

import msgspec
import pytest
import torch

from grader.core.problem import Case, Problem
from grader.formats.find import load_problem
from grader.formats.native.referee.task import NativeTask
from grader.referee.outcome import Outcome
from grader.referee.task import Answer, Call, Task
from grader.referee.watch import Watch
from grader.tools.admission import judge
from grader.tools.admission.findings import TESTS, Evidence
from grader.tools.admission.referee.probes import collect

SOUND = """\
import torch
def randn(rng, *shape): return torch.randn(shape, generator=rng)
def first(rng, n): return randn(rng, n)
def second(rng, n): return randn(rng, n)
def generate(rng, n): return {"x": first(rng, n), "y": second(rng, n), "out": torch.empty(n)}
def reference(x, y): return x * y
"""
CLOSE = 'match = "tolerance", atol = 1e-5, rtol = 1e-5'
LOOSE = 'match = "tolerance", atol = 1e-2, rtol = 1e-2'
CUSTOM = 'match = "custom"'
CHECK = "def check(answer, expected):\n got, want = answer['out'], expected['out']\n return None if {} else 'wrong'"

FAULTY = {
    "same_seed": ("import os\ndef second(rng, n): return randn(rng, n) + int.from_bytes(os.urandom(3)) / 1e7", CLOSE),
    "same_layout": (
        "widths = iter(range(1, 999))\ndef second(rng, n): return randn(rng, n, next(widths))[:, 0]",
        CLOSE,
    ),
    "fresh_inputs": ("def second(rng, n): return randn(torch.Generator().manual_seed(42), n)", CLOSE),
    "varied_inputs": ("def second(rng, n): return randn(rng, n).clamp(min=9)", CLOSE),
    "inputs_matter": ("def reference(x, y): return x + 1e-9 * y", CLOSE),
    "reference_passes": (CHECK.format("got.equal(-want)"), CUSTOM),
    "reference_repeats": ("def reference(x, y): return x * y + torch.rand_like(x)", CLOSE),
    "reference_finite": ("def reference(x, y): return x.log() * y", CLOSE),
    "float64_twin": ("def reference(x, y): return (x + 1e4) - 1e4 + y", CLOSE),
    "zeros": ("def reference(x, y): return 0 * x * y", CLOSE),
    "constant": ("def reference(x, y): return 50 + x * y / 1e5", LOOSE),
    "input_returned": ("def first(rng, n): return randn(rng, n).abs()\ndef reference(x): return x.relu()", CLOSE),
    "stale_answer": ("def reference(x, y): return x - x[:, None].mean(1) + torch.arange(len(y))", CLOSE),
    "half_answer": ("def reference(x, y): return (x * y).sigmoid().cumprod(0)", CLOSE),
    "half_input": (
        "def first(rng, n): return randn(rng, n, 2000) / 50 + randn(rng, n, 1)\ndef reference(x): return x.mean(1)",
        LOOSE,
    ),
    "reordered": (CHECK.format("got.sort().values.allclose(want.sort().values)"), CUSTOM),
    "corrupted_element": (CHECK.format("got.isclose(want).float().mean() > 0.99"), CUSTOM),
    "nan": (CHECK.format("not ((got - want).abs() > 1e-5).any()"), CUSTOM),
}


def observe(task):
    with open(os.devnull, "wb") as nobody:
        return msgspec.convert(collect(task, Watch(nobody.fileno(), 0, 0).doing), Evidence)


def findings(evidence):
    return {each.test: each for each in judge.judge_tests(evidence)}


def failures(evidence):
    return {name for name, each in findings(evidence).items() if each.status in ("fail", "warn")}


@pytest.fixture
def evidence_of(tmp_path):
    def make(code="", rule=CLOSE, cases='{ name = "only", params = { n = 1000 } }'):
        head = 'version = 1\nname = "faulty"\nentry = "f"\ninputs = ["x", "y"]\n'
        (tmp_path / "problem.toml").write_text(f"{head}cases = [{cases}]\noutputs.out = {{ {rule} }}\n")
        (tmp_path / "problem.py").write_text(SOUND + code)
        return observe(NativeTask(load_problem(tmp_path), torch.device("cpu")))

    return make


def test_every_test_has_a_faulty_problem():
    assert FAULTY.keys() | {"missing_output"} == TESTS.keys()


def test_the_sound_problem_passes(evidence_of):
    assert failures(evidence_of()) == set()


@pytest.mark.parametrize("test", FAULTY)
def test_the_fault_is_caught_with_a_way_to_mend_it(evidence_of, test):
    finding = findings(evidence_of(*FAULTY[test]))[test]
    assert finding.status == ("warn" if TESTS[test].advice else "fail")
    assert finding.message.startswith("On case only, ") and finding.message.endswith(TESTS[test].mend)


@pytest.mark.parametrize("code", ["1e-7 * x * y", "5 + x * y / 100"])
def test_a_loose_tolerance_that_the_strict_checks_make_up_for_passes(evidence_of, code):
    found = failures(evidence_of(f"def reference(x, y): return {code}", LOOSE))
    assert not found & {"zeros", "constant", "stale_answer", "half_answer"}


def test_packed_fp4_with_few_codes(evidence_of):
    code = (
        "def second(rng, n): return torch.randint(4, (2048,), generator=rng).byte().view(torch.float4_e2m1fn_x2)\n"
        "def reference(x, y): return x * y.view(torch.uint8)[:1000]"
    )
    assert "only 4 of the 16 codes" in findings(evidence_of(code))["varied_inputs"].message


@pytest.mark.parametrize(
    ("weak", "status"), [(1, "pass"), (500, "warn"), (1000, "fail")], ids=["tiny", "unscored", "scored"]
)
def test_a_shortcut_fails_a_problem_only_where_it_earns_rank(evidence_of, weak, status):
    cases = ", ".join(f'{{ name = "n{n}", params = {{ n = {n} }}, weight = {n // 1000} }}' for n in (1, 500, 1000))
    evidence = evidence_of(f"def reference(x, y): return x * y * (len(x) != {weak})", cases=cases)
    assert findings(evidence)["zeros"].status == status


@pytest.mark.parametrize(
    ("rule", "declared", "status"),
    [
        (CLOSE, None, "pass"),
        (CLOSE, ["tf32"], "fail"),
        (LOOSE, None, "warn"),
        (LOOSE, ["tf32"], "fail"),
        (LOOSE, ["tf32", "tf32_truncated", "fp16", "bf16"], "pass"),
    ],
)
def test_lower_precisions_against_the_declared_policy(evidence_of, rule, declared, status):
    assert judge.judge_precisions(evidence_of(rule=rule), declared).status == status


def test_a_tolerance_with_no_margin_is_warned_of(evidence_of):
    shares = judge.tolerance_used(
        evidence_of("def reference(x, y): return x.double() * y", 'match = "tolerance", rtol = 6e-8')
    )
    assert 0.8 < shares["reference"] <= 1
    assert judge.judge_tolerance(shares, None).status == "warn"


@pytest.mark.parametrize(
    ("work", "status"), [("{}", "warn"), ("{'bytes': 10**8}", "pass"), ("{'flops': 10**10}", "pass")]
)
def test_the_clock_floor(evidence_of, work, status):
    assert judge.judge_floor(evidence_of(f"def work(): return {work}").cases, "fp32").status == status


@pytest.mark.parametrize(("size", "status"), [(2**24 - 1, "warn"), (2**24, "pass")])
def test_a_case_that_a_copy_engine_could_move_off_the_clock(evidence_of, size, status):
    assert judge.judge_host_reach(evidence_of(f"def work(): return {{'bytes': {size}}}").cases).status == status


class Opaque(Task):
    """As other formats are: nested arguments with an unmarked output buffer, returned outputs, its own checker."""

    def __init__(self, strict=True, precomputed=False):
        problem = Problem(name="p", format="other", path="/", sha256="", task="", entry="f", signature="")
        super().__init__(problem, torch.device("cpu"))
        self.strict, self.precomputed = strict, precomputed

    def cases(self):
        return (Case(name="only"),)

    def draw(self, case, seed):
        x, y = torch.randn(20, 30), torch.randn(30).expand(20, 30)
        return Call(args=(({"x": x}, [y], torch.zeros(20, 30)),), returns=True, private=(x * y, x + y))

    def reference(self, call):
        named, (y,), _ = call.args[0]
        return Answer(returned=call.private if self.precomputed else (named["x"] * y, named["x"] + y))

    def judge(self, call, answer, expected):
        pairs = zip(answer.returned, expected.returned, strict=self.strict)
        return Outcome(None if all(got.equal(want) for got, want in pairs) else "wrong")


@pytest.mark.parametrize(("task", "expected"), [(Opaque(), set()), (Opaque(strict=False), {"missing_output"})])
def test_a_task_of_any_format(task, expected):
    evidence = observe(task)
    assert failures(evidence) == expected
    assert findings(evidence)["inputs_matter"].status == "pass"


def test_a_precomputed_answer_is_not_taken_for_idle_inputs():
    evidence = observe(Opaque(precomputed=True))
    assert findings(evidence)["inputs_matter"].status == "skip"
    assert findings(evidence)["zeros"].status == "pass"
