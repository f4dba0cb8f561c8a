"""Offers a problem's own rule answers that are right, but for one output that is worthless or on the way there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from grader.arena.randomness import seeded
from grader.arena.tree import ORDINARY_FLOATS, tensors
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee import steps
from grader.referee.checking.norms import Norms, distance, epsilon, is_finite, is_inexact, least, size
from grader.referee.checking.reference import Reference, numeric
from grader.referee.checking.standard import CONSTANT, INPUT, LEAST_CHECK, SHARE, STALE, ZEROS, Gap, Sight
from grader.referee.checking.variations import OWN
from grader.referee.compare import numbers, pieces, without_reports
from grader.referee.task import Answer, Call

_HEAD = 4096


@dataclass(frozen=True, eq=False)
class _Worthless:
    words: str
    tensor: torch.Tensor
    apart: Norms | None
    """None if it is plainly further off than another."""


class Draw:
    """One call, and its right answer."""

    def __init__(self, reference: Reference, call: Call, expected: Any, truth: Answer) -> None:
        self._reference, self._task, self._call, self._expected = reference, reference.task, call, expected
        self.truth, self.outputs = truth, reference.outputs(call, truth)
        self.tensors = numeric(self.outputs)

    def sight(self, name: str, earlier: torch.Tensor | None, along: tuple[float, ...], *, probe: bool) -> Sight:
        """`earlier` is another draw's output. `probe` also asks what a checker lets pass by design."""
        right = self.tensors[name]
        scale, every = size(right), [other := self._other(right, earlier)]
        assert other.apart
        every += self._inputs(right, other.apart)
        near = {each: each.apart for each in every if each.apart}
        apart = least([*near.values(), *([scale] if is_inexact(right) else [])])
        refused_at, words = math.inf, other.words
        if self._call.seed.variation == OWN or not is_inexact(right):  # elsewhere the own rule does not judge floats
            nearest = {min(near, key=lambda each: getattr(near[each], norm)) for norm in ("largest", "mean")}
            refused_at, words = max((self._refused_at(name, each, along), each.words) for each in nearest)
            may_be_zeros = refused_at == math.inf and not self._task.has_checker and right.dtype in ORDINARY_FLOATS
            if may_be_zeros and self._passes(name, torch.zeros_like(right)):
                words = ZEROS
        step, spares, loophole = epsilon(right) if is_inexact(right) else None, False, None
        if self._task.has_checker and self._reference.is_scored and refused_at < math.inf:
            loophole = self._loophole(name, every, scale)
        if probe and self._task.has_checker and (refused_at > SHARE or loophole) and right.dtype in ORDINARY_FLOATS:
            wild, last = right + min(1000 * (scale.largest + 1), torch.finfo(right.dtype).max / 2), (-1,) * right.dim()
            spares = self._passes(name, _with_element(right, last, wild[last]))
            # A checker that ignores the output, or that allows several answers, cannot be held to the reference's.
            step = None if (loophole and not spares) or self._passes(name, wild) else step
        if loophole:
            refused_at, words = math.inf, loophole
        return Sight(
            gap=Gap(apart, scale),
            varies=other.apart,
            refused_at=refused_at,
            nearest=words,
            epsilon=step,
            spares=spares,
            is_loophole=bool(loophole and not step),
        )

    def _other(self, right: torch.Tensor, earlier: torch.Tensor | None) -> _Worthless:
        """It stands for any constant too, which can be near two answers only if they are near each other."""
        words, other = STALE, earlier
        if other is None or (other.shape, other.dtype) != (right.shape, right.dtype):
            words, other = CONSTANT, right[(0,) * right.dim()].expand_as(right)
        return _Worthless(words, other, distance(other, right))

    def _inputs(self, right: torch.Tensor, to_beat: Norms) -> Iterator[_Worthless]:
        call, head = self._call, next(pieces(right, _HEAD))
        for given in [] if self._task.input_may_pass else tensors((call.args, call.kwargs)):
            fits = (given.numel(), given.dtype, given.device) == (right.numel(), right.dtype, right.device)
            if fits and not any(given is each for each in call.buffers):
                tensor = given.detach().reshape(right.shape)
                if is_inexact(right) or not self._task.has_checker or _is_within(tensor, right):
                    may_be_nearer = to_beat.exceeds(distance(tensor[head], right[head]))
                    yield _Worthless(INPUT, tensor, distance(tensor, right) if may_be_nearer else None)

    def _refused_at(self, name: str, worthless: _Worthless, along: tuple[float, ...]) -> float:
        right = self.tensors[name]
        if not (right.dtype in ORDINARY_FLOATS or right.is_complex()):
            return math.inf if self._passes(name, worthless.tensor.clone()) else 0
        for share in along:
            if not self._passes(name, _between(right, worthless.tensor, share)):
                return min(share, LEAST_CHECK) if worthless.words == INPUT else share  # nothing lies nearer by that way
        return math.inf

    def _loophole(self, name: str, every: list[_Worthless], scale: Norms) -> str | None:
        """A checker may test a property, or count mismatches, and so pass what lies far from the reference's answer."""
        right, fakes = self.tensors[name], [(each.words, each.tensor) for each in every]
        if right.dtype in ORDINARY_FLOATS:  # some refuse exact zeros alone
            fills = ((ZEROS, 0), (CONSTANT, scale.largest / 2**20))
            fakes += [(words, right.new_full((), value).expand_as(right)) for words, value in fills]
        elif not is_inexact(right):
            fakes.append((CONSTANT, right[(0,) * right.dim()].expand_as(right)))
        return next((words for words, fake in fakes if self._passes(name, fake.clone())), None)

    def _passes(self, name: str, fake: torch.Tensor) -> bool:
        """As in a grading, a checker that raises on a bad answer has refused it."""
        leaf, reference = self.outputs[name], self._reference
        swap = _swapped((self.truth.outputs, self.truth.returned), leaf, fake if torch.is_tensor(leaf) else fake.item())
        try:
            place = f"the checker, on a worthless answer that the grader tried in case {reference.case.name},"
            with reference.doing(place), seeded(self._call.shared_seed), without_reports():
                return self._task.judge(self._call, Answer(*swap), self._expected).fault is None
        except ProblemError as error:
            if is_out_of_gpu_memory(str(error)) or not steps.device_works():
                raise
            return False


def _is_within(tensor: torch.Tensor, right: torch.Tensor) -> bool:
    """A checker may use integers as indices, and a wild one breaks a GPU's context."""
    (low, high), (first, last) = (
        torch.cat([torch.stack(numbers(each[piece]).aminmax()) for piece in pieces(each, 1 << 24)]).aminmax()
        for each in (tensor, right)
    )
    return bool(first <= low and high <= last)


def _between(right: torch.Tensor, worthless: torch.Tensor, share: float) -> torch.Tensor:
    """Where either is not finite, the worthless answer stays as it is."""
    fake = torch.lerp(right, worthless, share, out=torch.empty_like(right))
    for piece in () if is_finite(fake) else pieces(right):
        fake[piece] = torch.where(fake[piece].isfinite(), fake[piece], worthless[piece])
    return fake


def _with_element(tensor: torch.Tensor, index: tuple[int, ...], value: torch.Tensor) -> torch.Tensor:
    changed = tensor.clone()
    changed[index] = value
    return changed


def _swapped(nest: Any, old: Any, new: Any) -> Any:
    if isinstance(nest, dict):
        return {key: _swapped(value, old, new) for key, value in nest.items()}
    if isinstance(nest, tuple | list):
        return (tuple if isinstance(nest, tuple) else list)(_swapped(each, old, new) for each in nest)
    return new if nest is old else nest
