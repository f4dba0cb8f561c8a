"""Makes the tensors that a plan describes."""

import hashlib
import itertools
import math
from collections.abc import Callable
from pathlib import Path

import torch

from grader.errors import ProblemError
from grader.formats.trace.plan import Argument

_FP4 = torch.float4_e2m1fn_x2
_FP4_VALUES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def _softmax(empty: torch.Tensor) -> torch.Tensor:
    return torch.randn_like(empty, dtype=torch.float32).softmax(-1)


def _angles(empty: torch.Tensor) -> torch.Tensor:
    return torch.randn_like(empty, dtype=torch.float32).clamp_(-math.pi, math.pi)


def _random(empty: torch.Tensor) -> torch.Tensor:
    if empty.dtype is torch.bool:
        return empty.random_(0, 2)
    if not empty.is_floating_point():
        bound = 128 if empty.dtype is torch.int8 else 1024
        return empty.random_(-bound, bound)
    if empty.element_size() > 1:
        return empty.normal_()
    values = torch.randn(empty.shape, device=empty.device)
    return _packed_fp4(values) if empty.dtype is _FP4 else values.clamp_(-2, 2)


def _packed_fp4(values: torch.Tensor) -> torch.Tensor:
    """Two values to a byte, so the last axis is half as long as the definition says, as in SOL-ExecBench."""
    halfway = torch.tensor([(low + high) / 2 for low, high in itertools.pairwise(_FP4_VALUES)], device=values.device)
    codes = (torch.bucketize(values.abs(), halfway, out_int32=True) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., 0::2] | codes[..., 1::2] << 4).view(_FP4)


_FILLS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "random": _random,
    "ones": lambda empty: empty.fill_(1),
    "zeros": lambda empty: empty.view(-1).view(torch.uint8).zero_().view(empty.dtype).view(empty.shape),
    "causal": lambda empty: empty.fill_(torch.finfo(empty.dtype).min).triu_(1),
    "binary": lambda empty: empty.random_(0, 2),
    "cos": lambda empty: _angles(empty).cos_(),
    "sin": lambda empty: _angles(empty).sin_(),
    "positive": lambda empty: empty.normal_().abs_().add_(0.1),
    "decay": lambda empty: empty.uniform_(-1, -0.001),
    "log_decay": lambda empty: empty.uniform_(-5, -1),
    "summed_decay": lambda empty: empty.uniform_(-0.1, 0).cumsum(-1),
    "gate": lambda empty: empty.uniform_(-5, 0),
    "softmax": _softmax,
    "weight": lambda empty: empty.normal_().div_(math.sqrt(empty.shape[-1])),
}


def blank(argument: Argument, device: torch.device) -> torch.Tensor:
    return torch.empty(argument.shape or (), dtype=getattr(torch, argument.dtype), device=device)


def filled(argument: Argument, device: torch.device) -> torch.Tensor:
    """Draws from torch's global generator."""
    empty = blank(argument, device)
    return _FILLS[argument.fill](empty).to(empty.dtype)


def from_blob(argument: Argument, device: torch.device) -> torch.Tensor:
    import safetensors.torch  # Few problems need it.

    blob, key = argument.blob, argument.tensor_key
    assert blob and key is not None
    if blob.fault:
        raise ProblemError(blob.fault)
    data = Path(blob.file).read_bytes()
    if hashlib.sha256(data).hexdigest() != blob.sha256:
        raise ProblemError(f"{blob.file} has changed since the problem was loaded.")
    try:
        tensor = safetensors.torch.load(data).get(key)
    except safetensors.SafetensorError as error:
        raise ProblemError(f"{blob.file} is not a safetensors file: {error}.") from None
    if tensor is None:
        raise ProblemError(f"{blob.file} has no tensor named {key!r}.")
    if (tuple(tensor.shape), tensor.dtype) != (argument.shape or (), getattr(torch, argument.dtype)):
        raise ProblemError(
            f"In {blob.file}, {key} is {tensor.dtype} of shape {tuple(tensor.shape)}, "
            f"but the input {argument.name} is {argument.dtype} of shape {argument.shape}."
        )
    return tensor.to(device, copy=True)
