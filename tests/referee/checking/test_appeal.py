"""A float64 run decides a mismatch of floats, element by element."""

import pytest
import torch
from torch.nn.functional import dropout

from grader import Options
from grader.core.problem import Case
from grader.referee.checking.appeal import NOTE
from grader.referee.checking.checker import Checker
from grader.referee.checking.reference import Reference
from grader.referee.checking.standard import Standard
from grader.referee.compare import Rule
from grader.referee.hosting.float64 import Widened
from grader.referee.hosting.values import compare_returned
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Task
from grader.tools.admission.referee.fakes import ROUNDINGS


class Fixed(Task):
    def __init__(self, compute, tolerance):
        super().__init__(None, torch.device("cpu"))
        self._compute, self._rule = compute, Rule("tolerance", atol=tolerance, rtol=tolerance)

    def draw(self, case, seed):
        return Call(args=())

    def reference(self, call):
        return Answer(returned=self._compute())

    def judge(self, call, answer, expected):
        return compare_returned("out", answer.returned, expected.returned, self._rule)

    def rule(self, call):
        return self._rule


def appeal(got, reference, tolerance=1e-4, checks="strict"):
    task = Fixed(reference, tolerance)
    checker = Checker(Reference(task, task.doing, Case(name="only")), Standard(), Options(checks=checks))
    return checker.judge(checker.ask(Seed(1, 1)), Answer(returned=got))


@pytest.fixture(scope="module")
def factors():
    rng = torch.Generator().manual_seed(0)
    return torch.randn(64, 512, generator=rng), torch.randn(512, 64, generator=rng)


def product(a, b, precision):
    """In that precision, unless it runs widened."""
    if a.dtype is torch.float64:
        return a @ b
    return ROUNDINGS[precision][1](a).float() @ ROUNDINGS[precision][1](b).float()


@pytest.mark.parametrize(
    ("reference", "answer", "accepted"),
    [
        ("tf32", "fp32", True),
        ("tf32", "tf32_truncated", True),
        ("tf32", "bf16", False),
        ("tf32", "fp8", False),
        ("fp32", "tf32", False),
        ("fp32", "fp16", False),
    ],
)
def test_only_an_answer_about_as_accurate_as_the_reference_wins_its_appeal(factors, reference, answer, accepted):
    outcome = appeal(product(*factors, answer), lambda: product(*factors, reference))
    assert (outcome.fault is None, outcome.note) == (accepted, NOTE if accepted else None)


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x.half().float(), lambda x: x.index_put((torch.tensor(3),) * 2, x[3, 3] + 1), lambda x: x.double()],
    ids=["a result in fp16", "one wrong element", "another dtype"],
)
def test_an_inaccurate_reference_excuses_nothing_else(factors, spoil):
    assert appeal(spoil(product(*factors, "fp32")), lambda: product(*factors, "tf32")).fault


def test_an_accurate_reference_excuses_no_element_beyond_the_tolerance(factors):
    x = factors[0].abs() + 1
    answer = x.exp()
    answer[3, 3] *= 1 + 1.5e-4
    assert appeal(answer, lambda: torch.exp(x)).fault


def test_a_later_output_is_still_checked(factors):
    assert appeal((product(*factors, "fp32"), 1), lambda: (product(*factors, "tf32"), 2)).fault


def test_a_reference_that_means_something_else_in_float64_widens_nothing(factors):
    x = factors[0]
    assert appeal(x + 0.6, lambda: x + (x.dtype is torch.float64)).fault
    assert appeal(x, lambda: x + 0.01 * dropout(torch.randn_like(x).flip(0) if x.itemsize == 8 else x, 0.5)).fault


def test_a_run_that_finds_no_memory_is_tried_on_the_cpu_for_a_near_miss(factors):
    x, failures = factors[0], []

    def reference():
        if x.dtype is torch.float64 and failures:
            raise failures.pop()
        return (x + 1e4) - 1e4

    failures.append(RuntimeError("CUDA out of memory"))
    assert appeal(x, reference).note == NOTE
    failures.append(RuntimeError("CUDA out of memory"))
    assert "no memory to confirm" in appeal(x + 0.1, reference).fault


def test_widening_changes_no_weight_or_state():
    norm, x = torch.nn.BatchNorm1d(4), torch.randn(8, 4)
    with Widened(torch.float32):
        out = norm(x)
    assert (out.dtype, norm.weight.dtype, norm.running_mean.tolist()) == (torch.float64, torch.float32, [0] * 4)


def test_an_answer_that_is_far_off_costs_no_float64_run(factors):
    dtypes = []
    assert appeal(factors[0] * 0, lambda: dtypes.append(factors[0].dtype) or factors[0] + 0).fault
    assert dtypes == [torch.float32]


def test_the_home_checks_have_no_appeal(factors):
    assert appeal(product(*factors, "fp32"), lambda: product(*factors, "tf32"), checks="home").fault


def test_an_answer_that_matches_only_another_function_is_refused(factors):
    x = factors[0]
    assert appeal(x, lambda: (x + 12582912.0) - 12582912.0).fault  # this rounds to whole numbers, but only in fp32


@pytest.mark.parametrize("spoilt", [(3, slice(None)), (3, 6), (40, slice(0, 8))], ids=["its row", "beside it", "far"])
def test_one_bad_element_of_the_reference_excuses_only_itself(factors, spoilt):
    x = factors[0] + 5
    offset = torch.zeros_like(x).index_put((torch.tensor(3), torch.tensor(5)), torch.tensor(2.0**26))
    answer = x.clone()
    assert appeal(answer, lambda: (x + offset) - offset).note == NOTE
    answer[spoilt] = 0
    assert appeal(answer, lambda: (x + offset) - offset).fault


@pytest.mark.parametrize("after", [lambda x: x, lambda x: (x - 400).relu()], ids=["dense", "mostly zero"])
@pytest.mark.parametrize("seed", range(3))
def test_another_order_in_bf16_stands_and_a_skipped_row_does_not(seed, after):
    rng = torch.Generator().manual_seed(seed)
    a, b, c = (torch.randn(rows, 128, generator=rng).bfloat16() * 1.5 for rows in (513, 128, 128))
    answer = after(a @ (b @ c))
    assert appeal(answer, lambda: after((a @ b) @ c), 1e-2).note == NOTE
    answer[-1] = 0
    assert appeal(answer, lambda: after((a @ b) @ c), 1e-2).fault


def scan(x, steps, gains, order):
    """Like Mamba: sums of terms whose sizes differ by many powers of ten from row to row."""
    decay = (steps.cumsum(1)[:, -1:] - steps.cumsum(1)) if order else steps.flip(1).cumsum(1).flip(1) - steps
    return torch.einsum("bl,bln,blp->bpn", decay.exp(), gains, x)


@pytest.mark.parametrize("seed", range(3))
def test_where_sizes_vary_widely_a_small_tail_is_still_judged(seed):
    rng = torch.Generator().manual_seed(seed)
    terms = torch.rand(512, 128, 64, generator=rng), *(torch.randn(512, 128, *n, generator=rng) for n in ((), (16,)))
    answer = scan(*terms, order=False)
    assert appeal(answer, lambda: scan(*terms, order=True)).note == NOTE
    answer.view(-1)[-answer.numel() // 10_000 :] *= 1.1
    assert appeal(answer, lambda: scan(*terms, order=True)).fault
