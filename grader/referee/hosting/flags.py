"""torch's global switches, which problem code flips and does not always put back."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

_Switch = tuple[Callable[[], Any], Callable[[Any], object]]


def _attribute(owner: Any, name: str) -> _Switch:
    return functools.partial(getattr, owner, name), functools.partial(setattr, owner, name)


def _determinism() -> tuple[bool, bool]:
    return torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """torch's own also imports its compiler, which would add seconds to every grading."""
    torch._C._set_deterministic_algorithms(mode, warn_only=warn_only)


_cudnn: Any = torch.backends.cudnn
_matmul = torch.backends.cuda.matmul
# The older TF32 switches come first: setting one also sets its newer `fp32_precision`.
_SWITCHES: tuple[_Switch, ...] = (
    (torch.is_grad_enabled, torch.set_grad_enabled),
    (torch.get_default_dtype, torch.set_default_dtype),
    (_determinism, lambda state: use_deterministic_algorithms(state[0], warn_only=state[1])),
    (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    *(_attribute(_cudnn, name) for name in ("enabled", "benchmark", "deterministic", "allow_tf32")),
    *(_attribute(_matmul, f"allow_{kind}_reduced_precision_reduction") for kind in ("fp16", "bf16")),
    *(_attribute(owner, "fp32_precision") for owner in (torch.backends, _matmul, _cudnn, _cudnn.conv, _cudnn.rnn)),
)


def _read(getter: Callable[[], Any]) -> Any:
    try:
        return getter()
    except RuntimeError:  # An older TF32 switch cannot be read once a newer one contradicts it.
        return None


def snapshot() -> list[Any]:
    return [_read(getter) for getter, _ in _SWITCHES]


def _apply(values: list[Any]) -> None:
    for (getter, setter), value in zip(_SWITCHES, values, strict=True):
        if value is not None and _read(getter) != value:
            setter(value)


@contextlib.contextmanager
def set_to(values: list[Any]) -> Iterator[None]:
    before = snapshot()
    _apply(values)
    try:
        yield
    finally:
        _apply(before)
