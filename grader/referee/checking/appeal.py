"""Lets a float64 run of the reference decide a mismatch: the reference may be the less accurate side.

With errors taken from that run, an answer stands if each element is within the tolerance of either side or within
`_allowed`, its typical error is at most `LEEWAY` times the reference's, and it was not computed in fp16. fp16 inputs
with an fp32 result have TF32's precision, and cannot be told from it. A reference that is itself within the tolerance
of the run excuses no error over the tolerance plus `LEEWAY` times its largest. An answer that stands, but lies half as
far from the reference as a worthless one, gets no speed-up and no rank.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from grader.referee.checking.norms import as_tensor, distance, is_inexact, size
from grader.referee.compare import Rule, misfit, numbers, pieces, shares
from grader.referee.hosting.values import compare_leaf

LEEWAY = 3.0
"""How many times the reference's own error an answer may have. TF32 that truncates has 2.6 times the error of TF32
that rounds, and the next lower precision, bf16, has 8 times."""
MOST_REFERENCE_ERROR = 0.05
"""A reference that is further than this share from its float64 run does not compute the same function."""
NOTE = (
    "An answer missed the reference by more than the tolerance. It was accepted because it is about as close to a "
    "float64 run of the reference as the reference is."
)
_PIECE = 1 << 22
_BLOCK, _RANK = 32, 4
"""What is usual near an element is the fourth largest value in its block and the two beside it."""
_USUAL_ERRORS = 4 * LEEWAY
"""Of normal errors, the usual one is twice their deviation, and the largest in 10⁹ is six times."""


def is_near(expected: Mapping[str, Any], exact: Mapping[str, Any], *, everywhere: bool = False) -> bool:
    """Whether the float64 run computes the same function as the reference, on average or `everywhere`."""
    for name, leaf in expected.items():
        if (reference := as_tensor(leaf)) is not None and is_inexact(reference):
            error, most = distance(exact.get(name), reference), size(reference) * MOST_REFERENCE_ERROR
            if error.exceeds(most) if everywhere else error.mean > most.mean:
                return False
    return True


def is_hopeless(got: Mapping[str, Any], expected: Mapping[str, Any], atol: float) -> bool:
    """Whether an output is further from the reference than any float64 run of the same function could excuse."""
    floats = {
        name: each
        for name, each in expected.items()
        if isinstance(each, torch.Tensor) and each.numel() and is_inexact(each)
    }
    most = (2 + LEEWAY) * MOST_REFERENCE_ERROR
    return any(distance(got[name], each).mean > most * size(each).mean + atol for name, each in floats.items())


def stands(
    got: Mapping[str, Any], expected: Mapping[str, Any], exact: Mapping[str, Any], rule: Rule, *, at_random: bool
) -> bool:
    """Whether each output is within the rule, or about as close to the float64 run as the reference is.

    A reference that drew `at_random` may have drawn otherwise in float64, so its distance is no measure of rounding.
    """
    return all(
        not compare_leaf(name, got[name], expected[name], rule).fault
        or _as_close(got[name], expected[name], exact.get(name), rule, at_random)
        for name in expected
    )


@dataclass
class _Side:
    """The answer's or the reference's errors from the float64 run, in shares of the tolerance."""

    largest: float = 0.0
    root_sum: float = 0.0
    """The sum of their square roots: a measure of the typical error that a few flipped branches hardly move."""
    fits_fp16: bool = True

    def add(self, values: torch.Tensor, exact: torch.Tensor, rule: Rule) -> torch.Tensor | None:
        """Returns where they are beyond the tolerance, if they are anywhere."""
        errors = shares(values, exact, rule)
        largest, root_sum = torch.stack([errors.max(), errors.sqrt().sum()]).tolist()
        self.largest, self.root_sum = max(self.largest, largest), self.root_sum + root_sum
        self.fits_fp16 = self.fits_fp16 and values.half().to(values.dtype).equal(values)
        return errors > 1 if largest > 1 else None


def _as_close(answer: Any, reference: Any, exact: Any, rule: Rule, at_random: bool) -> bool:
    if not (isinstance(reference, torch.Tensor) and is_inexact(reference) and isinstance(exact, torch.Tensor)):
        return False
    if misfit("", answer, reference.shape, reference.dtype) or exact.shape != reference.shape:
        return False
    ours, theirs = _Side(), _Side()
    for got, expected, truth in _flat_pieces(answer, reference, exact):
        theirs.add(expected, truth, rule)
        if (beyond := ours.add(got, truth, rule)) is not None:
            beyond &= shares(got, expected, rule) > 1
            if at_random or not ((got - truth).abs_() <= _allowed(expected, truth, rule))[beyond].all():
                return False
    if theirs.largest <= 1 and ours.largest > 1 + LEEWAY * theirs.largest:  # an accurate reference excuses little
        return False
    # fp16 has as many digits as TF32, so its errors do not give it away, but its values do.
    in_fp16 = ours.fits_fp16 and not theirs.fits_fp16 and ours.largest > 1
    return not in_fp16 and ours.root_sum <= LEEWAY**0.5 * theirs.root_sum


def _flat_pieces(*sides: torch.Tensor) -> Iterator[list[torch.Tensor]]:
    for piece in pieces(sides[0], _PIECE):
        yield [numbers(each[piece].to(sides[0].device)).reshape(-1) for each in sides]


def _allowed(expected: torch.Tensor, truth: torch.Tensor, rule: Rule) -> torch.Tensor:
    """For each element. The reference may be right there by luck, so its errors nearby count too, but no single one."""
    errors, sizes = (each.abs().nan_to_num_(0, 0) for each in (expected - truth, truth.double()))
    usual = _usual(errors)
    if (errors > 0).any() and (sizes > 0).any():  # where nearly all is exact, as after a ReLU, look further afield
        anywhere = torch.minimum(3 * errors[errors > 0].median(), sizes[sizes > 0].median() / 100)
        usual = torch.where(_usual(errors, 4 * _RANK) > 0, usual, usual.maximum(anywhere))
    return rule.atol + rule.rtol * (sizes + _usual(sizes)) + LEEWAY * errors + _USUAL_ERRORS * usual


def _usual(values: torch.Tensor, rank: int = _RANK) -> torch.Tensor:
    padded = torch.nn.functional.pad(values, (_BLOCK, _BLOCK + -len(values) % _BLOCK))
    ranked = padded.unfold(0, 3 * _BLOCK, _BLOCK).topk(min(rank, 1 + len(values) // 8)).values
    return ranked[:, -1].repeat_interleave(_BLOCK)[: len(values)]
