"""Returned values are compared by structure."""

import pytest
import torch

from grader.referee.compare import Rule, compare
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
