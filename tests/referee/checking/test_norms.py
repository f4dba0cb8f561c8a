import math

import pytest
import torch

from grader.referee import compare
from grader.referee.checking.norms import FAR, Norms, distance, size


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64, torch.uint8, torch.int64, torch.bool])
@pytest.mark.parametrize("seed", range(3))
def test_a_distance_is_the_same_in_pieces_and_in_any_layout(monkeypatch, dtype, seed):
    monkeypatch.setattr(compare, "_CPU_CHUNK", 37)
    rng = torch.Generator().manual_seed(seed)
    got, wanted = (torch.rand(shape, generator=rng).mul(3).floor().to(dtype) for shape in ((9, 50), (50, 9)))
    errors = (got.T.double() - wanted.double()).abs() if dtype.is_floating_point else got.T.ne(wanted).double()
    found = distance(got.T, wanted)
    assert (found.largest, found.mean) == pytest.approx((errors.max().item(), errors.mean().item()))


def test_only_the_places_where_the_reference_is_finite_count():
    wanted = torch.tensor([1.0, math.inf, math.nan, -3.0])
    assert (size(wanted), distance(torch.tensor([2.0, 0, 0, -3]), wanted)) == (Norms(3, 1), Norms(1, 0.25))
    assert (
        distance(torch.tensor([math.nan, 0, 0, -3]), wanted)
        == distance(wanted[1:], wanted)
        == distance(None, wanted)
        == FAR
    )


def test_large_integers_that_differ_by_one_are_apart():
    assert distance(torch.tensor([2**62 + 1]), torch.tensor([2**62])) == Norms(1, 1)
