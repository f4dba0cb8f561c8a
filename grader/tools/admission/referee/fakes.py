"""Wrong answers and cheapened inputs, for every dtype. Each function leaves its argument as it was."""

from collections.abc import Callable

import torch

from grader.referee.compare import bits, numbers

_SAMPLE = 1 << 16
_FP4 = torch.float4_e2m1fn_x2


def zeros(tensor: torch.Tensor) -> torch.Tensor:
    fake = _copy(tensor)
    bits(fake).zero_()
    return fake


def constant(tensor: torch.Tensor) -> torch.Tensor:
    """The middle of the range, which has the least largest error. For other than floats, the commonest value."""
    fake, sample = _copy(tensor), _sample(tensor)
    if is_plain_float(tensor):
        low, high = sample.double().nan_to_num(0, 0, 0).aminmax()
        sample = ((low + high) / 2).to(tensor.dtype)
    elif tensor.is_complex():
        sample = sample[0]
    else:
        sample = bits(sample).cpu().mode().values
    bits(fake).copy_(bits(sample))
    return fake


def half_zero(tensor: torch.Tensor, half: int) -> torch.Tensor:
    fake = _copy(tensor)
    bits(fake.view(-1)).chunk(2)[half].zero_()
    return fake


def reordered(tensor: torch.Tensor) -> torch.Tensor:
    fake = _copy(tensor)
    words = bits(fake.view(-1))
    words.copy_(words.roll(1, 0))
    return fake


def corrupted(tensor: torch.Tensor, at: int) -> torch.Tensor:
    """One element moves by more than its own size and more than a typical one's."""
    fake = _copy(tensor)
    element = fake.view(-1)[at : at + 1]
    if tensor.dtype is torch.bool:
        element.logical_not_()
    elif tensor.is_complex() or (is_plain_float(tensor) and tensor.element_size() > 1):
        size = _sample(tensor).abs().nan_to_num(0, 0, 0).double().quantile(0.9).item() or 1.0
        value = numbers(element).view(-1)[0].item()
        away = -value + (-size if value > 0 else size) if abs(value) < float("inf") else size
        element.copy_(torch.tensor(away, dtype=torch.float64))
    else:
        bits(element).bitwise_not_()
    return fake


def with_nan(tensor: torch.Tensor) -> torch.Tensor | None:
    """NaN in place of one number. None if the dtype has no NaN, or there is no such number near the middle."""
    if not (is_plain_float(tensor) or tensor.is_complex()):
        return None
    fake = _copy(tensor)
    window = fake.view(-1)[tensor.numel() // 2 :][:_SAMPLE]
    places = (~(window if window.is_complex() else numbers(window)).isnan()).nonzero()
    if not len(places):
        return None
    bits(window[int(places[0])]).copy_(bits(torch.tensor(float("nan")).to(tensor.dtype)))
    return fake


def half_repeated(tensor: torch.Tensor, dim: int) -> torch.Tensor:
    """The first half along `dim` stands in for the second."""
    fake, half = _copy(tensor), tensor.shape[dim] // 2
    bits(fake).narrow(dim, tensor.shape[dim] - half, half).copy_(bits(tensor).narrow(dim, 0, half))
    return fake


def is_plain_float(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype is not _FP4


def monotony(tensor: torch.Tensor) -> str | None:
    """How an input with many elements has too few values, if it has."""
    if tensor.numel() >= 1024 and tensor.dtype is _FP4:
        packed = bits(_sample(tensor))
        if (codes := len(torch.cat([packed & 15, packed >> 4]).unique())) < 15:  # -0 may well be missing
            return f"uses only {codes} of the 16 codes of fp4"
    words = bits(tensor.reshape(-1))
    return "is one value throughout" if len(words) >= 16 and bool((words == words[0]).all()) else None


def _tf32(tensor: torch.Tensor, bias: int) -> torch.Tensor:
    single = tensor.float()
    return torch.where(single.isfinite(), ((single.view(torch.int32) + bias) & -0x2000).view(torch.float32), single)


ROUNDINGS: dict[str, tuple[float, Callable[[torch.Tensor], torch.Tensor]]] = {
    "fp32": (2**-23, lambda tensor: tensor.float()),
    "tf32": (2**-10, lambda tensor: _tf32(tensor, 0x1000)),
    "tf32_truncated": (2**-10, lambda tensor: _tf32(tensor, 0)),
    "fp16": (2**-10, lambda tensor: tensor.half()),
    "bf16": (2**-7, lambda tensor: tensor.bfloat16()),
    "fp8": (2**-3, lambda tensor: tensor.float().clamp(-448, 448).to(torch.float8_e4m3fn)),
}
"""For each lower precision, its machine epsilon and how to round to it."""


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    fake = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    bits(fake).copy_(bits(tensor))
    return fake


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1)[:: tensor.numel() // _SAMPLE | 1]
