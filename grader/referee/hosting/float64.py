"""Runs a reference in float64, and lets that run decide a mismatch: the reference may be the less accurate side."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from grader.arena.tree import ORDINARY_FLOATS, map_tensors, tensors
from grader.errors import is_out_of_gpu_memory
from grader.referee.compare import Rule, misfit, numbers, pieces, shares, tolerance_used
from grader.referee.hosting.values import compare_leaf, compare_returned, paired
from grader.referee.outcome import Outcome

LEEWAY = 3.0
"""How many times the reference's own error an answer may have. TF32 that truncates has 2.6 times the error of TF32
that rounds, and the next lower precision, bf16, has 8 times."""
MOST_REFERENCE_ERROR = 0.05
"""A reference that is further than this share from its float64 run is no measure of an acceptable error."""
NEAR_MISS = 100.0
"""Only an answer within so many tolerances is worth a float64 run on the CPU, if the GPU has no room for one."""
NOTE = (
    "An answer missed the reference by more than the tolerance. It was accepted because it is about as close to a "
    "float64 run of the reference as the reference is."
)
_RMS_NORMS = (torch.rms_norm, torch.nn.functional.rms_norm)
_PIECE = 1 << 22
_WIDER = dict.fromkeys(ORDINARY_FLOATS, torch.float64) | {torch.complex64: torch.complex128}


class Widened(TorchFunctionMode):
    """Every operation gets float64 copies of its floating tensors, so no weight, input or state is changed.

    Casts that the code asks for still round, and random tensors are drawn as before. So that it stays the same
    function, code that takes a constant from its tensors' dtype, such as an epsilon, still gets that of `dtype`.
    """

    def __init__(self, dtype: torch.dtype, device: str | None = None) -> None:
        super().__init__()
        self._device, self._dtype, self._finfo = device, dtype, torch.finfo
        self._default_eps = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
        self._copies = WeakIdKeyDictionary()

    def __enter__(self) -> Any:
        torch.finfo = self._finfo_as_before  # type: ignore[assignment, misc]
        return super().__enter__()  # type: ignore[no-untyped-call]

    def __exit__(self, *exception: Any) -> None:
        torch.finfo = self._finfo  # type: ignore[misc]
        super().__exit__(*exception)  # type: ignore[no-untyped-call]

    def _finfo_as_before(self, dtype: torch.dtype | None = None) -> Any:
        return self._finfo(self._dtype if dtype is torch.float64 else dtype or torch.get_default_dtype())

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _RMS_NORMS and (args[3] if len(args) > 3 else kwargs.get("eps")) is None:
            args, kwargs = args[:3], kwargs | {"eps": self._default_eps}
        args, kwargs = map_tensors((args, kwargs), self._widen)
        return func(*args, **kwargs)

    def _widen(self, tensor: torch.Tensor) -> Any:
        """The same copy each time, so that what is written into it lasts."""
        dtype = _WIDER.get(tensor.dtype, tensor.dtype)
        if dtype is tensor.dtype and self._device in (None, tensor.device.type):
            return tensor
        if tensor not in self._copies:
            wide = tensor.detach().to(self._device or tensor.device).to(dtype)
            self._copies[tensor] = wide.requires_grad_(tensor.requires_grad)
        return self._copies[tensor]


def float_type(result: Any) -> torch.dtype:
    """The floating type in which a reference works, going by what it returned."""
    return next((each.dtype for each in tensors(result) if each.dtype in ORDINARY_FLOATS), torch.float32)


def compare_with_appeal(name: str, got: Any, expected: Any, rule: Rule, rerun: Callable[[], Any]) -> Outcome:
    """`compare_returned`, with a second opinion on floats that differ.

    `rerun` seeds the global generators, and computes `expected` again.
    """
    outcome = compare_returned(name, got, expected, rule)
    if outcome.max_error is None:  # right, or wrong in a way that rounding cannot explain
        return outcome
    for device in (None, "cpu"):
        try:
            with Widened(float_type(expected), device):
                exact = rerun()
            stands = _stands(name, got, expected, exact, rule)
        except Exception as error:
            if not is_out_of_gpu_memory(str(error)):  # the reference does not run in float64
                return outcome
            if _missed_by(got, expected, rule) > NEAR_MISS:
                break
        else:
            return Outcome(tolerance_used=_missed_by(got, expected, rule), note=NOTE) if stands else outcome
    return replace(outcome, fault=f"{outcome.fault}\nThere was no memory to confirm this by a float64 run.")


def _missed_by(got: Any, expected: Any, rule: Rule) -> float:
    """The largest error of any floating tensor, in tolerances."""
    return max(
        (
            math.inf if misfit(name, ours, theirs.shape, theirs.dtype) else tolerance_used(ours, theirs, rule)
            for name, ours, theirs in paired("", got, expected)
            if isinstance(theirs, torch.Tensor) and theirs.dtype in _WIDER
        ),
        default=math.inf,
    )


def drew_at_random() -> bool:
    """Since the generators were seeded. Dropout, for one, may fall otherwise in float64."""
    generators = [torch.default_generator, *(torch.cuda.default_generators[:1] if torch.cuda.is_initialized() else ())]
    return not all(
        each.get_state().equal(torch.Generator(each.device).manual_seed(each.initial_seed()).get_state())
        for each in generators
    )


def _stands(name: str, got: Any, expected: Any, exact: Any, rule: Rule) -> bool:
    exacts = {place: each for place, each, _ in paired(name, exact, expected)}
    return all(
        not compare_leaf(place, answer, reference, rule).fault or _as_close(answer, reference, exacts.get(place), rule)
        for place, answer, reference in paired(name, got, expected)
    )


@dataclass
class _Distance:
    """From the float64 run. Errors are shares of the tolerance, so large elements cannot excuse small ones."""

    largest: float = 0.0
    root_sum: float = 0.0
    """The sum of the errors' square roots: a measure of the typical error that a few flipped branches hardly move."""
    absolute_sum: float = 0.0
    fits_fp16: bool = True

    @classmethod
    def of(cls, tensor: torch.Tensor, exact: torch.Tensor, rule: Rule) -> "_Distance":
        found = cls()
        for piece in pieces(tensor, _PIECE):
            part, truth = tensor[piece], exact[piece].to(tensor.device)
            errors, values = shares(part, truth, rule), numbers(part)
            found.largest = max(found.largest, errors.max().item())
            found.root_sum += errors.sqrt().sum().item()
            found.absolute_sum += (values - numbers(truth)).abs().nansum().item()
            found.fits_fp16 &= values.half().to(values.dtype).equal(values)
        return found


def _as_close(answer: Any, reference: Any, exact: Any, rule: Rule) -> bool:
    if not all(isinstance(each, torch.Tensor) for each in (answer, reference, exact)) or reference.dtype not in _WIDER:
        return False
    if not (answer.shape == reference.shape == exact.shape and answer.dtype == reference.dtype):
        return False
    ours, theirs = (_Distance.of(each, exact, rule) for each in (answer, reference))
    # fp16 has as many digits as TF32, so its errors do not give it away, but its values do.
    if (ours.fits_fp16 and not theirs.fits_fp16 and ours.largest > 1) or ours.root_sum > LEEWAY**0.5 * theirs.root_sum:
        return False
    size = sum(numbers(exact[piece]).abs().nan_to_num(0, 0).sum().item() for piece in pieces(exact, _PIECE))
    comparable = theirs.absolute_sum <= MOST_REFERENCE_ERROR * size and math.isfinite(theirs.largest)
    return ours.largest <= max(1.0, LEEWAY * theirs.largest if comparable and not drew_at_random() else 0.0)
