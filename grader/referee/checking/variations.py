"""Inputs of other signs and sizes.

What is changed is each array of random floats, as the generator draws it. So a symmetric matrix or probabilities that
the generator makes of it are still of that kind. A draw that it shifts, rounds or compares has a range that matters,
and stays as it is.

Integers, single numbers and numpy's draws stay too. A variation is skipped if the reference raises on it, newly gives
NaN or an infinity, or gives rows of integers that are all alike, as ties do. If it breaks the GPU's context, the
grading begins again with none. Precision is judged on the problem's own inputs, which the first call always gets.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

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
    Variation("random signs, times 1024", 1024),
    Variation("random signs, times 16384", 16384),
    Variation("random signs, times 1 to 8", 8, wanders=True),
    Variation("random signs, over 128", 1 / 128),
    Variation("times -8", -8, signs=False),
)
"""A seed names one by its place here, so add new ones at the end. Powers of two change no digits."""
OWN, SIGNED, LARGE, LARGER, HUGE, LARGEST, WANDERING, SMALL, NEGATED = range(len(VARIATIONS))
CHECKED = (NEGATED, SMALL, LARGE)
"""The last calls of a case. Large values come last, as a model's state would carry their errors on."""

NUDGE = 2**-9
"""The most by which a nudge changes a value, as a share of it: a little less than rounding it to bf16 can."""
_DRAWS = {
    *(torch.rand, torch.randn, torch.rand_like, torch.randn_like, torch.normal),
    *(torch.Tensor.uniform_, torch.Tensor.normal_),
}


_SHIFTS = {"add", "radd", "iadd", "sub", "rsub", "isub"}
_BOUNDS = {
    "round",
    "floor",
    "ceil",
    "trunc",
    "clamp",
    "clamp_min",
    "clamp_max",
    "clip",
    "log",
    "sqrt",
    "bernoulli",
    "item",
}


class RangeMatters(BaseException):
    """Of a draw that was just changed. It passes through the generator, whatever that catches: draw again."""


class Varying(TorchFunctionMode):
    """Around a generator. A `nudge` other than 0 also moves each value a little, as rounding would."""

    def __init__(self, seed: Seed, kept: set[int], nudge: int = 0) -> None:
        """`kept` has the numbers of the draws whose range is known to matter, and gains any that are found."""
        super().__init__()
        self._variation, self._kept, self._nudge = VARIATIONS[seed.variation], kept, nudge
        self._generator, self._count = functools.cache(seed.generator), itertools.count()
        self._sources = WeakIdKeyDictionary()
        """For each tensor, the changed draws that it was made from."""
        self._factor = self._variation.factor
        if self._variation.wanders:
            self._factor **= derive(seed.call, "factor") / 2**63

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        made_of = [self._sources.get(each, set()) for each in tensors((args, kwargs))]
        name, sources = getattr(func, "__name__", "").strip("_"), set().union(*made_of)
        if sources and (name in _BOUNDS or (name in _SHIFTS and sum(map(bool, made_of)) < 2)):
            self._keep(sources)
        result = func(*args, **(kwargs or {}))
        if func in _DRAWS and result.dtype in ORDINARY_FLOATS and result.dim() and not result.is_meta:
            number = next(self._count)
            sources = {number} if self._variation != VARIATIONS[OWN] and number not in self._kept else set()
            for piece in pieces(result):
                self._change(result.detach()[piece], varies=bool(sources))
        for each in tensors(result) if func in _DRAWS or (sources and not name.endswith("_like")) else ():
            if sources and not (each.is_floating_point() or each.is_complex()):
                self._keep(sources)
            self._sources[each] = sources
        return result

    def _keep(self, draws: set[int]) -> None:
        self._kept |= draws
        raise RangeMatters

    def _change(self, values: torch.Tensor, *, varies: bool) -> None:
        def uniform(purpose: str, reach: float, dtype: torch.dtype) -> torch.Tensor:
            blank = torch.empty_like(values, dtype=dtype)
            return blank.uniform_(-reach, reach, generator=self._generator(values.device, purpose))

        if varies and self._variation.signs:
            values.copysign_(uniform("signs", 1, values.dtype))
        if varies and self._factor != 1:
            values.mul_(self._factor)
        if self._nudge:
            reach = max(NUDGE, torch.finfo(values.dtype).eps)
            values.mul_(uniform(f"nudge {self._nudge}", reach, torch.float32).add_(1))
