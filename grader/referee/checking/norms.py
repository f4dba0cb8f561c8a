"""How large a tensor is, and how far it lies from another."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from grader.referee.compare import bits, numbers, pieces

_GPU_PIECE = 1 << 24


@dataclass(frozen=True)
class Norms:
    """Of absolute values. The largest shows a few wrong elements, and the mean many that are small."""

    largest: float = 0.0
    mean: float = 0.0

    def __add__(self, other: "Norms") -> "Norms":
        return Norms(self.largest + other.largest, self.mean + other.mean)

    def __mul__(self, factor: float) -> "Norms":
        return Norms(self.largest * factor, self.mean * factor)

    def exceeds(self, other: "Norms") -> bool:
        return self.largest > other.largest or self.mean > other.mean


def _by_norm(choose: Callable[[list[float]], float]) -> Callable[[Iterable[Norms]], Norms]:
    return lambda every: Norms(
        *(choose(list(each)) for each in zip(*(vars(one).values() for one in every), strict=True))
    )


least, most, middle = _by_norm(min), _by_norm(max), _by_norm(statistics.median)
FAR = Norms(math.inf, math.inf)


def as_tensor(leaf: Any) -> torch.Tensor | None:
    """None for what holds no number."""
    if isinstance(leaf, int | float):
        return torch.tensor(leaf, dtype=torch.float64 if isinstance(leaf, float) else None)
    return leaf.detach() if isinstance(leaf, torch.Tensor) and leaf.numel() else None


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def epsilon(tensor: torch.Tensor) -> float:
    """The most that one step between the dtype's numbers can be, as a share of them."""
    return 0.5 if tensor.dtype is torch.float4_e2m1fn_x2 else float(torch.finfo(tensor.dtype).eps)


def size(tensor: torch.Tensor) -> Norms:
    """Of its finite elements. Integers have no size, as no rounding is due to them."""
    return _norms(None, tensor) if is_inexact(tensor) else Norms()


def distance(got: Any, wanted: torch.Tensor) -> Norms:
    """Over the places where `wanted` is finite. Integers that differ lie 1 apart, and what does not fit is `FAR`."""
    tensor = as_tensor(got)
    if tensor is None or tensor.numel() != wanted.numel() or tensor.is_complex() != wanted.is_complex():
        return FAR
    tensor = tensor.reshape(wanted.shape)
    if is_inexact(wanted):
        return _norms(tensor, wanted)
    values = bits if tensor.dtype is wanted.dtype is not torch.bool else numbers
    counts = [
        values(tensor[piece].to(wanted.device)).ne(values(wanted[piece])).count_nonzero() for piece in pieces(wanted)
    ]
    differing = int(torch.stack(counts).sum())
    return Norms(float(differing > 0), differing / wanted.numel())


def is_finite(tensor: torch.Tensor) -> bool:
    ends = [end for piece in pieces(tensor) for end in numbers(tensor[piece]).aminmax()] if is_inexact(tensor) else []
    return not ends or all(map(math.isfinite, torch.stack(ends).tolist()))


def _norms(got: torch.Tensor | None, wanted: torch.Tensor) -> Norms:
    """One host sync, unless some value is not finite.

    It keeps to kernels that every grading uses, since a process must load each new one.
    """
    for careful in (False, True):
        found = []
        for piece in pieces(wanted, _GPU_PIECE if wanted.is_cuda else None):
            values = theirs = numbers(wanted[piece])
            if careful or theirs.element_size() < 4:
                values = theirs = theirs.double() if careful else theirs.float()
            if got is not None:
                values = theirs - numbers(got[piece].to(wanted.device))
            if careful:
                values = values.nan_to_num(math.inf, math.inf, math.inf).masked_fill_(~theirs.isfinite(), 0)
            values = values.abs() if values is theirs else values.abs_()
            found += [values.aminmax().max, values.sum()]
        largest, sums = torch.stack(found).view(-1, 2).T.tolist()
        if math.isfinite(sum(sums)):
            break
    return Norms(max(largest), sum(sums) / wanted.numel())
