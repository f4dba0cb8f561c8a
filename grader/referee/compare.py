"""Compares an output with what was expected, in chunks, for every dtype and any strides."""

import contextlib
import contextvars
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch

from grader.arena.tree import ORDINARY_FLOATS
from grader.referee.outcome import Outcome

SHOWN = 5
_GPU_CHUNK = 1 << 26
_CPU_CHUNK = 1 << 20
_REPORT_CHUNK = 1 << 22
_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_REPORTS = contextvars.ContextVar("reports", default=True)
_INTEGERS = (*_WORDS.values(), torch.int8, torch.uint16, torch.uint32, torch.uint64)


@dataclass(frozen=True)
class Rule:
    """`bitwise` wants the same bits. `value` also lets -0 equal 0, and any NaN equal another. `tolerance` also
    allows |got - expected| <= atol + rtol * |expected| where `expected` is finite. NaN never matches a number."""

    match: Literal["bitwise", "value", "tolerance"] = "bitwise"
    atol: float = 0.0
    rtol: float = 0.0
    either: bool = False
    """The error may be as large as the larger of the two terms, and not as their sum."""

    def __str__(self) -> str:
        absolute, relative = f"{self.atol:.3g}", f"{self.rtol:.3g} * |expected|"
        return f"the larger of {absolute} and {relative}" if self.either else f"{absolute} + {relative}"


def compare(name: str, got: object, expected: torch.Tensor, rule: Rule, poison: torch.Tensor | None = None) -> Outcome:
    """`poison` is what the output held when it was handed over.

    Under a tolerance, `expected` may have a more precise dtype than `got`. A match costs one host sync.
    """
    loose = rule.match == "tolerance" and isinstance(got, torch.Tensor) and refines(expected.dtype, got.dtype)
    if fault := misfit(name, got, expected.shape, None if loose else expected.dtype):
        return Outcome(fault)
    assert isinstance(got, torch.Tensor)
    got = got.to(expected.device)
    if not got.numel():
        return Outcome()
    # The quick ways to a yes. A no may be for equal infinities or NaN, which `_differences` then settles.
    if _has_allowance(rule):
        if (used := _largest_share(got, expected, rule)) <= 1:
            return Outcome(tolerance_used=used)
        if used < math.inf and not _REPORTS.get():
            return Outcome(f"{name} differs.")
    elif got.dtype == expected.dtype and _identical(got, expected, rule):
        return Outcome()
    if poison is not None and (poison.shape, poison.dtype, poison.device) != (got.shape, got.dtype, got.device):
        poison = None
    return _differences(name, got, expected, rule, poison)


@contextlib.contextmanager
def without_reports() -> Iterator[None]:
    """For answers that are only tried: `compare` stops at the first mismatch, and does not describe it."""
    token = _REPORTS.set(False)
    try:
        yield
    finally:
        _REPORTS.reset(token)


def misfit(name: str, got: object, shape: torch.Size, dtype: torch.dtype | None) -> str | None:
    """None if `got` is a tensor of this shape and dtype, else how it is not."""
    if not isinstance(got, torch.Tensor):
        return f"{name} is {'None' if got is None else 'a ' + type(got).__name__}, not a tensor."
    if got.shape != shape:
        return f"{name} has shape {tuple(got.shape)}, not {tuple(shape)}."
    if dtype is not None and got.dtype != dtype:
        return f"{name} has dtype {got.dtype}, not {dtype}."
    return None


def refines(fine: torch.dtype, coarse: torch.dtype) -> bool:
    """Whether `fine` holds the same kind of number as `coarse`, at least as precisely."""
    if fine in (torch.float32, torch.float64):
        return coarse.is_floating_point and coarse.itemsize <= fine.itemsize and coarse is not torch.float4_e2m1fn_x2
    return fine is torch.complex128 and coarse.is_complex


def shares(got: torch.Tensor, expected: torch.Tensor, rule: Rule) -> torch.Tensor:
    """Each element's error as a share of what `rule` allows for it. Above 1 is a mismatch."""
    ours, theirs = _comparable(got, expected)
    errors, unit = _scaled_errors(ours, theirs, rule)
    return errors.abs_().div_(unit).nan_to_num_(math.inf, math.inf).masked_fill_(_equal(ours, theirs), 0)


def tolerance_used(got: torch.Tensor, expected: torch.Tensor, rule: Rule) -> float:
    """The largest of `shares`, for tensors of any size."""
    return max((shares(got[piece], expected[piece], rule).max().item() for piece in pieces(got)), default=0.0)


def pieces(tensor: torch.Tensor, limit: int | None = None) -> Iterator[tuple[slice, ...]]:
    """Indices that cut `tensor` into views of a bounded number of elements, in row-major order."""
    return _pieces(tuple(tensor.shape), limit or (_GPU_CHUNK if tensor.is_cuda else _CPU_CHUNK))


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory as integers. Complex numbers gain a last dimension of two."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    return tensor.view(_WORDS[tensor.element_size()])


def numbers(tensor: torch.Tensor) -> torch.Tensor:
    """The values, in a dtype with arithmetic. Complex numbers and packed fp4 gain a last dimension of two."""
    if tensor.is_complex():
        return torch.view_as_real(tensor.resolve_conj())
    if tensor.dtype is torch.float4_e2m1fn_x2:
        return _fp4_pairs(tensor.device)[bits(tensor).int().unsqueeze(0)].squeeze(0)
    if tensor.is_floating_point():
        return tensor.float() if tensor.element_size() == 1 else tensor
    if tensor.dtype is torch.bool:
        return bits(tensor).ne(0).float()
    return (tensor if tensor.dtype in _INTEGERS else bits(tensor)).double()


def _pieces(shape: tuple[int, ...], limit: int) -> Iterator[tuple[slice, ...]]:
    row = math.prod(shape[1:])
    if math.prod(shape) <= limit:
        yield from [()] if math.prod(shape) else []
    elif row <= limit:
        yield from ((slice(start, start + limit // row),) for start in range(0, shape[0], limit // row))
    else:
        yield from ((slice(at, at + 1), *rest) for at in range(shape[0]) for rest in _pieces(shape[1:], limit))


@functools.cache
def _fp4_pairs(device: torch.device) -> torch.Tensor:
    values = [*_E2M1, *(-value for value in _E2M1)]
    return torch.tensor([(values[byte & 15], values[byte >> 4]) for byte in range(256)], device=device)


def _has_allowance(rule: Rule) -> bool:
    return rule.match == "tolerance" and bool(rule.atol or rule.rtol)


def _by_bits(tensor: torch.Tensor, rule: Rule) -> bool:
    has_twins = tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool
    return rule.match == "bitwise" or not (has_twins or _has_allowance(rule))


def _comparable(got: torch.Tensor, expected: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    ours, theirs = numbers(got), numbers(expected)
    return ours, theirs if theirs.dtype is torch.float64 else theirs.float()


def _equal(ours: torch.Tensor, theirs: torch.Tensor) -> torch.Tensor:
    return (ours == theirs) | (ours.isnan() & theirs.isnan())


def _scaled_errors(ours: torch.Tensor, theirs: torch.Tensor, rule: Rule) -> tuple[torch.Tensor, float]:
    """Signed errors, and the size up to which they pass. Taking rtol out of the division saves a pass over the data.

    They are NaN or infinite wherever `theirs` is, so that no bound holds there.
    """
    errors = ours - theirs
    if not rule.rtol:
        return errors, rule.atol
    limits = torch.finfo(theirs.dtype)
    least = min(max(rule.atol / rule.rtol, limits.tiny), limits.max)
    return errors.div_(theirs.abs().clamp_min_(least) if rule.either else theirs.abs().add_(least)), rule.rtol


def _largest_share(got: torch.Tensor, expected: torch.Tensor, rule: Rule) -> float:
    """NaN or infinite if any element is."""
    ends: list[torch.Tensor] = []
    for piece in pieces(got):
        errors, unit = _scaled_errors(*_comparable(got[piece], expected[piece]), rule)
        ends += errors.aminmax()
        del errors
    found = torch.stack(ends).tolist()
    return math.nan if any(map(math.isnan, found)) else float(max(map(abs, found))) / unit


def _identical(got: torch.Tensor, expected: torch.Tensor, rule: Rule) -> bool:
    if rule.match != "bitwise" and got.dtype in ORDINARY_FLOATS:
        ours, theirs = got, expected
    else:
        ours, theirs = _widened(bits(got), bits(expected))
    if not ours.is_cuda or ours.numel() <= _GPU_CHUNK:  # on a CPU, `equal` allocates nothing
        return torch.equal(ours, theirs)
    return bool(torch.stack([ours[piece].eq(theirs[piece]).all() for piece in pieces(ours)]).all())


def _widened(ours: torch.Tensor, theirs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Both as 64-bit words where their layout allows, which compare several times faster than bytes."""
    for each in (ours, theirs):
        aligned = each.data_ptr() % 8 == each.storage_offset() * each.element_size() % 8 == each.nbytes % 8 == 0
        if not (aligned and each.is_contiguous() and each.numel() > 1):
            return ours, theirs
    return ours.view(-1).view(torch.int64), theirs.view(-1).view(torch.int64)


def _wrong(got: torch.Tensor, expected: torch.Tensor, rule: Rule) -> torch.Tensor:
    if _by_bits(got, rule):
        right = bits(got) == bits(expected)
    elif _has_allowance(rule):
        right = shares(got, expected, rule) <= 1
    else:
        right = _equal(*_comparable(got, expected))
    return ~(right.all(-1) if right.dim() > got.dim() else right)


def _differences(
    name: str, got: torch.Tensor, expected: torch.Tensor, rule: Rule, poison: torch.Tensor | None
) -> Outcome:
    count = untouched = 0
    errors: list[float] = []
    lines: list[str] = []
    for piece in pieces(got, _REPORT_CHUNK):
        ours, theirs = got[piece], expected[piece]
        wrong = _wrong(ours, theirs, rule)
        if not (found := int(wrong.count_nonzero())):
            continue
        if not _REPORTS.get():
            return Outcome(f"{name} differs.")
        count += found
        errors.append(_largest_error(ours, theirs))
        if poison is not None:
            untouched += int((wrong & ~_wrong(ours, poison[piece], Rule())).count_nonzero())
        starts = [each.start for each in piece] + [0] * (got.dim() - len(piece))
        for index in wrong.nonzero()[: SHOWN - len(lines)].tolist() if len(lines) < SHOWN else ():
            place = ", ".join(str(start + at) for start, at in zip(starts, index, strict=True))
            lines.append(f"  {name}[{place}]: {_contrast(ours[tuple(index)], theirs[tuple(index)])}")
    if not count:
        return Outcome(tolerance_used=tolerance_used(got, expected, rule) if _has_allowance(rule) else None)
    bound = f" by more than {rule}" if rule.match == "tolerance" else ""
    head = f"{name}: {count:,} of {got.numel():,} elements differ{bound}."
    return Outcome(
        "\n".join([head + _unwritten(count, untouched, got.element_size()), *lines]),
        max_error=max(errors) or None,
        mismatch_share=count / got.numel(),
    )


def _largest_error(got: torch.Tensor, expected: torch.Tensor) -> float:
    """Among the elements that are finite on both sides."""
    return float((numbers(got).double() - numbers(expected).double()).abs_().nan_to_num_(0, 0).max())


def _unwritten(count: int, untouched: int, size: int) -> str:
    by_chance = count / 256**size
    if untouched == count:
        return " They were never written: they still hold what was handed over."
    if untouched > (by_chance + 6 * math.sqrt(by_chance) + 1 if size < 4 else 0):
        return f" {untouched:,} of them were never written: they still hold what was handed over."
    return ""


def _contrast(got: torch.Tensor, expected: torch.Tensor) -> str:
    ours, theirs = _shown(got), _shown(expected)
    if ours == theirs:
        ours, theirs = (f"{_shown(each)} ({_hex(each)})" for each in (got, expected))
    return f"got {ours}, expected {theirs}"


def _shown(element: torch.Tensor) -> str:
    if element.dtype in _INTEGERS or element.dtype is torch.bool:
        return str(element.item())
    values = [f"{value:.9g}" for value in numbers(element).reshape(-1).tolist()]
    return values[0] if len(values) == 1 else f"({', '.join(values)})"


def _hex(element: torch.Tensor) -> str:
    words = bits(element).reshape(-1)
    size = words.element_size()
    return " ".join(f"0x{word % 256**size:0{2 * size}x}" for word in words.tolist())
