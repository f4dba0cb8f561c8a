"""Inputs of other signs and sizes.

What is changed is each array of random floats, as the generator draws it. So whatever the generator then makes of it,
such as a symmetric matrix or probabilities, is still of that kind.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from grader.arena.randomness import derive
from grader.arena.tree import ORDINARY_FLOATS, tensors
from grader.referee.compare import pieces
from grader.referee.seeds import Seed


@dataclass(frozen=True)
class Variation:
    words: str
    factor: float = 1.0
    signs: bool = True
    """Each element gets a random one."""
    wanders: bool = False
    """Each call has a factor of its own, from 1 to `factor`."""


VARIATIONS = (
    Variation("the problem's own", signs=False),
    Variation("random signs"),
    Variation("random signs, times 8", 8),
    Variation("random signs, times 64", 64),
    Variation("random signs, times 512", 512),
    Variation("random signs, times 4096", 4096),
    Variation("random signs, times 1 to 8", 8, wanders=True),
    Variation("random signs, over 16", 1 / 16),
    Variation("negated", -1, signs=False),
)
"""A seed names one by its place here, so add new ones at the end. Powers of two change no digits."""
OWN, SIGNED, LARGE, *HUGE, WANDERING, SMALL, NEGATED = range(len(VARIATIONS))
CHECKED = (NEGATED, SMALL, LARGE)
"""The last calls of a case. Large values come last, as a model's state would carry their errors on."""

NUDGE = 2**-9
"""The most by which a nudge changes a value, as a share of it: a little less than rounding it to bf16 can."""
_DRAWS = {
    *(torch.rand, torch.randn, torch.rand_like, torch.randn_like, torch.normal),
    *(torch.Tensor.uniform_, torch.Tensor.normal_),
}


class Varying(TorchFunctionMode):
    """Around a generator. A `nudge` other than 0 also moves each value a little, as rounding would."""

    def __init__(self, seed: Seed, nudge: int = 0) -> None:
        super().__init__()
        self._variation, self._nudge, self._changed = VARIATIONS[seed.variation], nudge, False
        self._generator = functools.cache(seed.generator)
        self._factor = self._variation.factor
        if self._variation.wanders:
            self._factor **= derive(seed.call, "factor") / 2**63

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _DRAWS and result.dtype in ORDINARY_FLOATS and result.dim() and not result.is_meta:
            for piece in pieces(result):
                self._change(result.detach()[piece])
        elif self._changed and _casts_to_integers(func, args, result):
            raise ValueError("it makes integers of its random floats, and as indices they would be out of range")
        return result

    def _change(self, values: torch.Tensor) -> None:
        def uniform(purpose: str, reach: float, dtype: torch.dtype) -> torch.Tensor:
            blank = torch.empty_like(values, dtype=dtype)
            return blank.uniform_(-reach, reach, generator=self._generator(values.device, purpose))

        if self._variation.signs:
            values.copysign_(uniform("signs", 1, values.dtype))
        if self._factor != 1:
            values.mul_(self._factor)
        self._changed = self._variation.signs or self._factor != 1
        if self._nudge:
            reach = max(NUDGE, torch.finfo(values.dtype).eps)
            values.mul_(uniform(f"nudge {self._nudge}", reach, torch.float32).add_(1))


def _casts_to_integers(func: Callable[..., Any], args: Any, result: Any) -> bool:
    return (
        getattr(func, "__name__", "") in ("long", "int", "short", "char", "byte", "to", "type", "type_as")
        and isinstance(result, torch.Tensor)
        and not (result.is_floating_point() or result.is_complex() or result.dtype is torch.bool)
        and any(each.is_floating_point() for each in tensors(args[:1]))
    )
