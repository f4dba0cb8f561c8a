"""The two harnesses' rules for a right output. Unlike the grader's own, they let a share of the elements be wrong."""

import math

import torch

from grader.formats.trace.schema import Tolerance
from grader.referee.compare import numbers, pieces
from grader.referee.outcome import Outcome

_PIECE = 1 << 24


def compare(name: str, got: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, is_sol: bool) -> Outcome:
    """The two have the same shape and dtype. The errors are those of the elements that are finite on both sides."""
    cuts = pieces(got, _PIECE if got.is_cuda else None)
    rows = [_summary(got[cut], expected[cut].to(got.device), tolerance, is_sol) for cut in cuts]
    if not rows:
        return Outcome()
    table = torch.stack(rows).cpu()
    counted, outside, not_finite = map(int, table[:, :3].sum(0).tolist())
    absolute, relative, largest_got, largest_expected = table[:, 3:].amax(0).tolist()
    cap, fault = tolerance.max_error_cap, None
    if not_finite:
        fault = f"{name}: {not_finite:,} of {counted:,} elements are NaN or infinite, here or in the reference."
    elif is_sol and largest_expected and not largest_got:
        fault = f"{name} is all zeros, and the reference is not."
    elif outside and 1 - outside / counted < tolerance.required_matched_ratio:
        atol, rtol, spared = tolerance.max_atol, tolerance.max_rtol, 1 - tolerance.required_matched_ratio
        bound = f"{atol:.3g} + {rtol:.3g} * |expected|" if is_sol else f"both {atol:.3g} and {rtol:.3g} * |expected|"
        allowed = f"At most {100 * spared:.3g}% may" if spared else "None may"
        fault = f"{name}: {outside:,} of {counted:,} elements differ by more than {bound}. {allowed}."
        fault += f" The largest error is {absolute:.3g}."
    elif cap is not None and absolute > cap:
        fault = f"{name}: the largest error is {absolute:.3g}, and the workload allows {cap:.3g}."
    figures = {"max_absolute_error": absolute, "max_relative_error": relative}
    if fault is None:
        return Outcome(figures=figures)
    return Outcome(fault, max_error=absolute, mismatch_share=(outside + not_finite) / counted, figures=figures)


def _summary(got: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, is_sol: bool) -> torch.Tensor:
    """Three counts and four maxima, in the order in which `compare` unpacks them."""
    ours, theirs = (each if each.dtype is torch.float64 else each.float() for each in map(numbers, (got, expected)))
    finite = ours.isfinite() & theirs.isfinite()
    counted = (ours != -math.inf) | (theirs != -math.inf) if tolerance.allow_negative_inf else torch.ones_like(finite)
    size = theirs.abs()
    error = (ours - theirs).abs_().masked_fill_(~finite, 0)
    relative = (error / (size.clamp(min=tolerance.max_atol) if is_sol else size + 1e-8)).nan_to_num_(0)
    if is_sol:
        outside = error > tolerance.max_atol + tolerance.max_rtol * size
    else:
        outside = (error > tolerance.max_atol) & (relative > tolerance.max_rtol)
    counts = [each.count_nonzero() for each in (counted, outside, counted & ~finite)]
    return torch.stack([each.double() for each in (*counts, error.max(), relative.max(), ours.abs().max(), size.max())])
