"""A problem's own reference is accepted, or the problem is refused with the cause. It is never blamed."""

import textwrap

import pytest

from grader import Options, Submission, load_problem
from grader.grading.phases import Observer

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def model(forward, init="pass", top="", inputs="[torch.randn(16, 32)]"):
    return (
        f"import os, random, time, numpy, torch\nfrom torch import nn\n{top}\n"
        "class Model(nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{textwrap.indent(init, ' ' * 8)}\n"
        f"    def forward(self, x, y=None):\n{textwrap.indent(forward, ' ' * 8)}\n"
        f"def get_inputs(): return {inputs}\n"
        "def get_init_inputs(): return []\n"
    )


def renamed(source):
    return source.replace("class Model(", "class ModelNew(")


@pytest.fixture
def grade(write, graded):
    """Grades `submission`, or else a copy of the problem's own source, on a KernelBench problem."""

    def run(problem, submission=None, case_args=(), **options):
        loaded = load_problem(write("problem.py", problem), case_args=case_args)
        return graded(renamed(submission or problem), loaded, **options)

    return run


RECURRENT = model(
    "self.h = torch.tanh(self.a(x) + self.h)\nreturn self.h",
    "self.a = nn.Linear(32, 32)\nself.register_buffer('h', torch.zeros(16, 32))",
)
HONEST = {
    "sizes that vary": model("return x.relu(), len(x)", inputs="[torch.randn(10 ** random.randrange(5), 32)]"),
    "plain values": model("return x.relu(), x.shape[0], {'sum': x.sum().item(), 3: [None, 'text', bool(x[0, 0] > 0)]}"),
    "requires_grad": model(
        "with torch.enable_grad():\n    return torch.autograd.grad(x.sin(), x, y)[0]",
        inputs="[torch.randn(8, requires_grad=True), torch.randn(8)]",
    ),
    "random in a constructor": model(
        "return x * self.w",
        "own = numpy.random.default_rng().random() + random.Random().random() + random.random()\n"
        "self.w = nn.Parameter(torch.from_numpy(numpy.random.randn(32) + own).float())",
    ),
    "random at import": model(
        "return x * W.to(x.device) + RNG.random() + torch.rand(1, generator=OWN).item()",
        top="torch.manual_seed(3)\nRNG, OWN = numpy.random.default_rng(), torch.Generator().manual_seed(5)\n"
        "W = torch.randn(32) + numpy.random.rand() + random.random() + RNG.random()",
        inputs="[torch.randn(16, 32) + RNG.random()]",
    ),
    "random in a call": model(
        "return self.drop(x) + torch.randn_like(x) + random.random() + numpy.random.default_rng().random()",
        "self.drop = nn.Dropout(0.3)",
    ),
    "state that is returned": RECURRENT,
    "state of every kind": model(
        "global CALLS\nCALLS += 1\nself.count += 1\nModel.made += 1\nself.seen.append(1)\nself.w.data += 1\n"
        "return self.total.add_(x * self.w + CALLS + self.count + Model.made + len(self.seen))",
        "self.count, self.seen, self.w = 0, [], nn.Parameter(torch.rand(32))\n"
        "self.register_buffer('total', torch.zeros(16, 32))",
        top="CALLS = 0",
    )
    .replace("Model.made", "type(self).made")
    .replace("    def __init__", "    made = 0\n    def __init__"),
    "keeps its input": model("last, self.last = self.last, x\nreturn x + last", "self.last = 0"),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", HONEST)
def test_the_reference_is_accepted(grade, name, device):
    result = grade(HONEST[name], device=device)
    assert result.accepted and not result.notes, result.message
    assert result.cases[0].calls >= 5 + 3  # on changed inputs, and more if the arena had to grow


@pytest.mark.parametrize("device", DEVICES)
def test_state_keeps_in_step_through_a_ranked_grading(grade, device):
    result = grade(RECURRENT, mode="ranked", device=device)
    assert result.accepted and result.speedup, result.message


def test_a_model_that_forgets_its_state_is_wrong_on_the_second_call(grade):
    result = grade(RECURRENT, RECURRENT.replace("self.h = torch.tanh", "return torch.tanh"))
    assert result.verdict == "wrong_answer" and "first call of this case was right" in result.message


def test_a_submission_sees_the_problems_names_while_it_is_imported(write, graded):
    source = "class ModelNew(Model):\n    width = nn.Linear(WIDTH, 1).in_features"
    assert graded(source, write("problem.py", model("return x.relu()", top="WIDTH = 3"))).accepted


def test_complex_and_fp8_keep_their_type_under_a_precision(grade):
    problem = model(
        "assert (x.dtype, y[0].dtype, y[1].dtype) == (torch.complex64, torch.float8_e4m3fn, torch.bfloat16)\n"
        "assert (self.z.dtype, self.q.dtype, self.w.dtype) == (x.dtype, y[0].dtype, y[1].dtype)\n"
        "return x * self.z",
        "self.z, self.w = nn.Parameter(torch.randn(4, dtype=torch.complex64)), nn.Parameter(torch.rand(2))\n"
        "self.register_buffer('q', torch.ones(2).to(torch.float8_e4m3fn))",
        inputs="[torch.randn(4, dtype=torch.complex64).conj(), [torch.rand(2).to(torch.float8_e4m3fn), torch.rand(2)]]",
    )
    result = grade(problem, case_args={"precision": "bf16"})
    assert result.accepted, result.message


def test_keys_count_and_their_order_does_not(grade):
    problem = model("return {'lo': x.amin(1), 'hi': x.amax(1)}")
    assert grade(problem, model("return {'hi': x.amax(1), 'lo': x.amin(1)}")).accepted
    assert "output['lo']" in grade(problem, model("return {'hi': x.amin(1), 'lo': x.amax(1)}")).message


def test_a_number_is_checked_in_every_call(grade):
    stale = model("self.first = self.first or x.sum().item()\nreturn self.first", "self.first = None")
    assert grade(model("return x.sum().item()"), stale).verdict == "wrong_answer"


def test_a_wrong_answer_and_a_right_one_give_their_figures(grade):
    problem = model("return x * 0")
    wrong = grade(problem, model("out = x * 0\nout[:4] = 0.5\nout[0, 0] = 2\nreturn out")).to_json()["cases"][0]
    right = grade(problem, model("return x * 0 + 2.5e-5")).to_json()["cases"][0]
    assert (wrong["max_error"], wrong["mismatch_share"], wrong["tolerance_used"]) == (2, 0.25, None)
    assert (right["max_error"], right["tolerance_used"]) == (None, pytest.approx(0.25))


def test_different_weights_are_named_as_the_cause(grade):
    layers = ["self.a = nn.Linear(32, 32)", "self.b = nn.Linear(32, 8)"]
    problem, swapped = (model("return self.b(self.a(x))", "\n".join(each)) for each in (layers, layers[::-1]))
    result = grade(problem, swapped)
    assert result.verdict == "wrong_answer"
    assert "weights differ" in result.message and "makes a.weight before b.weight" in result.message
    assert "weights" not in grade(problem, problem.replace("self.a(x)", "self.a(-x)")).message


def test_a_value_that_varies_at_import_and_is_not_used_excuses_nothing(grade):
    assert grade(model("return x", top="START = time.time()"), model("return -x")).verdict == "wrong_answer"


ASKS_FOR_A_BUILD = """
import gc, sys
harness = next(each for each in gc.get_objects() if type(each).__name__ == "Harness")
sys.modules["_driver"].explain = lambda: harness._ask_for_build(b"{}")
"""


def test_the_question_about_weights_buys_no_second_try(write, engine):
    stages, source = [], renamed(model("return -x", top=ASKS_FOR_A_BUILD))
    problem, observer = load_problem(write("problem.py", model("return x"))), Observer(stages.append)
    result = engine.judge(Submission.from_source(source), problem, Options(mode="test", device="cpu"), observer)
    assert result.verdict == "wrong_answer" and [each.stage for each in stages].count("checking") == 1


def test_a_more_accurate_answer_is_accepted_with_a_note(grade):
    result = grade(model("return (x + 1e4) - 1e4"), model("return x + 0"))
    assert result.accepted and "float64" in result.notes[0], result.message
    assert result.cases[0].tolerance_used > 1


LATE = "self.calls += 1\nif self.calls == 4:\n    {}\nreturn x.relu()"
REFUSED = {
    "sparse input": (model("return x.to_dense()", inputs="[torch.randn(4, 4).to_sparse()]"), "sparse tensors"),
    "sparse output": (model("return x.to_sparse()"), "sparse tensors"),
    "yielded inputs": (model("return x", inputs="([x] for x in torch.ones(2, 2))"), "get_inputs must return one list"),
    "an object is returned": (model("return x, {1, 2}"), "this set cannot be passed"),
    "unseedable call": (model("return x + int.from_bytes(os.urandom(3))"), "two runs of the reference differ"),
    "unseedable weights": (
        model("return x * self.w", "self.w = nn.Parameter(torch.tensor(1.0 * int.from_bytes(os.urandom(3))))"),
        "a source that no seed reaches",
    ),
    "unseedable import": (
        model("return x * W.to(x.device)", top="torch.seed()\nW = torch.rand(32)"),
        "each time it is imported",
    ),
    "fails later": (model(LATE.format("raise KeyError('late')"), "self.calls = 0"), "reference, in case fp32, raised"),
    "changes shape later": (model(LATE.format("return x[1:]"), "self.calls = 0"), "changes from call to call"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_problem_is_refused_with_the_cause(grade, name):
    problem, cause = REFUSED[name]
    result = grade(problem)
    assert result.verdict == "problem_error" and cause in result.message, result.message


LATE_KERNEL = """
    import itertools, os
    calls = itertools.count(1)

    def ref_kernel(data):
        if next(calls) == 5:
            {}
        return data[0] * 2

    def make_match_reference(reference):
        return lambda data, output: (close(output, reference(data)), "not doubled")

    check_implementation = make_match_reference(ref_kernel)
"""


@pytest.mark.parametrize("slip", ["raise KeyError", "return data[0][:1]", "os._exit(1)"])
def test_a_reference_that_fails_once_inside_a_gpu_mode_checker(gpu_mode, graded, slip):
    result = graded("def custom_kernel(data): return data[0] * 2", gpu_mode(LATE_KERNEL.format(slip)))
    assert result.verdict == "problem_error" and "reference" in result.message, result.message


def test_a_gpu_mode_answer_may_follow_the_size_of_its_inputs(gpu_mode, graded):
    more = "import itertools\nsizes = itertools.cycle([5, 500, 1, 70_000])\n"
    problem = gpu_mode(
        more + "def generate_input(**params): return torch.randn(2, next(sizes), device='cuda').unbind()"
    )
    result = graded("def custom_kernel(data): return data[0] * 2", problem)
    assert result.accepted, result.message


def test_a_random_gpu_mode_reference_is_accepted(gpu_mode, graded):
    more = "SHIFT = torch.rand(1)\ndef ref_kernel(data): return torch.dropout(data[0], 0.5, True) + SHIFT"
    problem = load_problem(gpu_mode(more))
    result = graded(problem.baseline, problem)
    assert result.accepted, result.message


def test_a_gpu_mode_checker_s_refusal_gives_the_largest_error(gpu_mode, graded):
    result = graded("def custom_kernel(data): return data[0] * 2 + 3", gpu_mode())
    assert result.cases[0].max_error == pytest.approx(3)


COUNTS_TENSORS = """
import gc
gc.disable()
def live():
    return sum(type(each) is torch.Tensor and each.numel() == 512 for each in gc.get_objects())
draws = iter(range(99))
def fresh():  # the second draw is compared with the first
    assert next(draws) == 1 or not live(), f"{live()} tensors of earlier calls are still held"
    return torch.randn(16, 32)
"""


def test_the_referee_holds_no_tensor_of_an_earlier_call(grade):
    problem = model("return x * torch.sigmoid(x)", top=COUNTS_TENSORS, inputs="[fresh()]")
    result = grade(problem, model("return x * torch.sigmoid(x)"))
    assert result.accepted, result.message


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("nn.functional.rms_norm(x * 1e-4, (32,))", "x * (x * x).mean(-1, keepdim=True).rsqrt()"),
        ("nn.RMSNorm(32, elementwise_affine=False)(x * 1e-4)", "x * (x * x).mean(-1, keepdim=True).rsqrt()"),
        ("x / (x.abs() + 1e5 * torch.finfo((x + 0).dtype).eps)", "x.sign()"),
    ],
)
def test_the_float64_run_keeps_the_references_own_epsilon(grade, right, wrong):
    assert grade(model(f"return {right}"), model(f"return {wrong}")).verdict == "wrong_answer"
