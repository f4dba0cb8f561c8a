"""Returned values are compared by structure, and a float64 run decides a mismatch of floats."""

import pytest
import torch
from torch.nn.functional import dropout

from grader.admission.referee.fakes import ROUNDINGS
from grader.arena.randomness import seeded
from grader.referee.compare import Rule, compare
from grader.referee.hosting.float64 import NOTE, Widened, compare_with_appeal
from grader.referee.hosting.values import compare_returned

LOOSE, FP32 = Rule("tolerance", atol=0.01, rtol=0.01), Rule("tolerance", atol=1e-4, rtol=1e-4)
ONE, TWO = torch.ones(2), torch.full((2,), 2.0)


@pytest.mark.parametrize(
    ("got", "expected", "fault"),
    [
        ({"b": TWO, "a": ONE}, {"a": ONE, "b": TWO}, None),
        ([ONE, 1.001, 2], (ONE, 1.0, 2.0), None),
        ({"b": ONE, "a": TWO}, {"a": ONE, "b": TWO}, "out['a']: 2 of 2"),
        ({"c": ONE}, {"a": ONE}, "keys ['c'], not a dict with the keys ['a']"),
        ((ONE,), {"a": ONE}, "a tuple of 1, not a dict"),
        (ONE, (ONE,), "a tensor, not a tuple of 1"),
        (((ONE, ONE), ONE), (ONE, (ONE, ONE)), "out[0] is a tuple"),
        ((ONE, None, None), (ONE, None), "a tuple of 3, not a tuple of 2"),
        ((ONE, None), (ONE, 16), "out[1] is None, not 16"),
        (1001, 1000, "1001, not 1000"),
        (1, True, "1, not True"),
        ("sum", "mean", "'sum', not 'mean'"),
        (ONE, None, "a tensor, not None"),
        (1.1, 1.0, "1 of 1"),
        (torch.tensor([1001]), torch.tensor([1000]), "got 1001, expected 1000"),
    ],
)
def test_structure_and_plain_values(got, expected, fault):
    found = compare_returned("out", got, expected, LOOSE).fault
    assert found is None if fault is None else fault in found


def test_booleans_get_no_tolerance():
    assert compare_returned("out", torch.tensor([True]), torch.tensor([False]), Rule("tolerance", atol=2)).fault


@pytest.mark.parametrize("either", [False, True])
@pytest.mark.parametrize(("atol", "rtol"), [(0.01, 0.1), (0.01, 0), (0, 0.1)])
def test_the_figures_agree_with_the_plain_formula(atol, rtol, either):
    rng, rule = torch.Generator().manual_seed(1), Rule("tolerance", atol, rtol, either)
    for scale in (0.3, 0.9, 1.5, 40):
        expected = torch.randn(50, 7, generator=rng, dtype=torch.float64)
        allowed = (rtol * expected.abs()).clamp_min(atol) if either else atol + rtol * expected.abs()
        shares = scale * (2 * torch.rand(50, 7, generator=rng, dtype=torch.float64) - 1)
        outcome = compare("out", expected + shares * allowed, expected, rule)
        if scale < 1:
            assert (outcome.fault, outcome.tolerance_used) == (None, pytest.approx(shares.abs().max().item()))
        else:
            assert outcome.mismatch_share == (shares.abs() > 1).sum().item() / 350
            assert outcome.max_error == pytest.approx((shares * allowed).abs().max().item())


def test_the_tolerance_used_is_known_beside_equal_infinities():
    outcome = compare("out", torch.tensor([-torch.inf, 0.005]), torch.tensor([-torch.inf, 0]), LOOSE)
    assert outcome.tolerance_used == pytest.approx(0.5)


def appeal(got, reference):
    def rerun():
        with seeded(1):
            return reference()

    return compare_with_appeal("out", got, rerun(), FP32, rerun)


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
    assert "no memory to confirm" in appeal(-x, reference).fault


def test_widening_changes_no_weight_or_state():
    norm, x = torch.nn.BatchNorm1d(4), torch.randn(8, 4)
    with Widened(torch.float32):
        out = norm(x)
    assert (out.dtype, norm.weight.dtype, norm.running_mean.tolist()) == (torch.float64, torch.float32, [0] * 4)
