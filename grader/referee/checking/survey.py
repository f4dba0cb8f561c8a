"""Tries worthless answers on a case before any submission runs, and finds a check and inputs on which they fail."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch

from grader.arena.randomness import derive, seeded
from grader.arena.tree import ORDINARY_FLOATS, tensors
from grader.core.options import Options
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee import steps
from grader.referee.checking.norms import Norms, distance, epsilon, is_inexact, least, size
from grader.referee.checking.reference import FEW, Reference, Unbearable, numeric
from grader.referee.checking.standard import LEAST_CHECK, MODEL_SHARE, SHARE, Gap, Sight, Standard
from grader.referee.checking.variations import HUGE, LARGE, OWN, SIGNED, VARIATIONS, WANDERING
from grader.referee.compare import pieces, without_reports
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call

_MILD = (OWN, SIGNED, LARGE)
_LADDER = (
    *itertools.product(_MILD, [True]),
    *itertools.product(_MILD, [False]),
    *itertools.product([WANDERING, *HUGE], [True]),
    *itertools.product(HUGE, [False]),
)
"""Inputs, and whether rounding is allowed for generously, from the least to the most likely to trouble honest code."""
_DRAWS_FOR_FEW = 5
_HEAD = 4096
STALE, ZEROS, CONSTANT, INPUT = (
    "the answer to other inputs {}passes",
    "zeros {}pass",
    "a constant {}passes",
    "the input {}passes",
)


def survey(reference: Reference, options: Options, seed: Seed) -> Standard:
    """From the first draw on, where no rehearsal has made one."""
    task, doing, case, call = reference.task, reference.doing, reference.case, reference.draw(seed)
    expected, truth, whole = steps.expect(task, doing, case, call), reference.answer(call), Survey(reference, options)
    steps.require_pass(task, doing, case, call, truth, expected)
    standard = whole.glance(call, expected, truth)
    del call, expected, truth
    return standard or whole.search()


class Survey:
    """Of one case. It leaves a reference with state as it found it."""

    def __init__(self, reference: Reference, options: Options) -> None:
        self._reference, self._task, self._options = reference, reference.task, options
        self._counts = reference.case.timed and reference.case.weight > 0
        self._seen: dict[int, dict[str, Sight]] = {}
        self._earlier: dict[str, torch.Tensor] = {}
        """The last draw's answer."""
        self._draws = itertools.count()

    def glance(self, call: Call, expected: Any, truth: Answer) -> Standard | None:
        """From a call on the problem's own inputs. Mostly, one more draw shows that its own rule is enough.

        Otherwise it gives None: let go of the call, for its memory, and ask `search`.
        """
        reference, draw = self._reference, _Draw(self._reference, call, expected, truth)
        self._seed, self._shapes = call.seed, {name: each.shape for name, each in draw.tensors.items()}
        self._is_few = any(each.numel() < FEW for each in draw.tensors.values())
        if (given := self._task.problem.baseline_inputs) is not None:
            words = given.get(reference.case.name)
            return Standard(next((number for number, each in enumerate(VARIATIONS) if each.words == words), OWN))
        if self._options.checks == "home":
            return None if self._options.audit and self._counts else Standard()
        if not self._counts and not any(is_inexact(each) and each.numel() >= FEW for each in draw.tensors.values()):
            return Standard()
        other = self._draw(OWN)
        self._earlier = numeric(reference.outputs(other, reference.answer(other)))
        del other
        along = (SHARE**2 if self._is_few else SHARE,)
        sights = {name: draw.sight(name, self._earlier.get(name), along, probe=False) for name in draw.tensors}
        if any(each.refused_at == math.inf for each in sights.values()):
            return None
        return Standard(gaps={OWN: {name: each.gap for name, each in sights.items()}}, weaknesses=())

    def search(self) -> Standard:
        with self._task.trying():
            if self._options.checks == "strict":
                return self._climb()
            sights = self._sights(OWN, (1,))
            return Standard(weaknesses=() if any(each.refused_at <= 1 for each in sights.values()) else _words(sights))

    def _climb(self) -> Standard:
        """The first step on which every output tells, or else the first on which most do."""
        best, telling = Standard(), -1
        for variation, generous in _LADDER:
            if variation != OWN and not (self._counts and self._task.is_a_model):
                continue
            decided = self._decide(variation, generous)
            if (count := sum(tells for _, tells in decided.values())) > telling:
                both = {OWN: self._decide(OWN, True), variation: decided}
                gaps = {each: {name: gap for name, (gap, _) in found.items()} for each, found in both.items()}
                best, telling = Standard(variation, gaps, ()), count
            if telling == len(self._shapes):
                break
        if telling or not self._counts:
            return best
        return dataclasses.replace(best, weaknesses=_words(self._seen[OWN]))

    def _decide(self, variation: int, generous: bool) -> dict[str, tuple[Gap, bool]]:
        if variation not in self._seen:
            self._seen[variation] = {}
            with contextlib.suppress(Unbearable):
                self._seen[variation] = self._sights(variation, (SHARE, LEAST_CHECK, 1), with_noise=True)
        share = MODEL_SHARE if self._task.is_a_model else SHARE
        return {name: each.decide(generous=generous, share=share) for name, each in self._seen[variation].items()}

    def _sights(self, variation: int, along: tuple[float, ...], *, with_noise: bool = False) -> dict[str, Sight]:
        self._earlier.clear()
        self._look(
            variation, ()
        )  # this also takes a model with state past its first call, which may be unlike the rest
        count = _DRAWS_FOR_FEW if self._is_few or VARIATIONS[variation].wanders else 1
        draws = [self._look(variation, along, with_noise=with_noise) for _ in range(count)]
        return {name: Sight.of_draws([each[name] for each in draws if name in each]) for name in draws[0]}

    def _draw(self, variation: int) -> Call:
        """All share one seed for dropout and the like, since the submission is told it."""
        seed = Seed(self._seed.case, derive(self._seed.call, f"survey {next(self._draws)}"), variation)
        return dataclasses.replace(self._reference.draw(seed), shared_seed=self._seed.shared)

    def _look(self, variation: int, along: tuple[float, ...], *, with_noise: bool = False) -> dict[str, Sight]:
        reference, sights = self._reference, {}
        with reference.bearing(variation) if variation != OWN else contextlib.nullcontext():
            call = self._draw(variation)
            expected = steps.expect(self._task, reference.doing, reference.case, call)
            draw = _Draw(reference, call, expected, reference.answer(call, expected if self._task.rule(call) else None))
            if variation != OWN:
                reference.require_finite(call, draw.truth)
                if {name: each.shape for name, each in draw.tensors.items()} != self._shapes:
                    raise Unbearable
            for name in draw.tensors if along else ():
                sights[name] = draw.sight(name, self._earlier.pop(name, None), along, probe=with_noise)
            if with_noise and any(each.refused_at > SHARE and each.allowed(generous=False) for each in sights.values()):
                for name, noise in reference.noise(call, draw.outputs).items():
                    sights[name] = dataclasses.replace(
                        sights[name], gap=dataclasses.replace(sights[name].gap, noise=noise)
                    )
            self._earlier.update(draw.tensors)
            reference.advance(call)
        return sights


def _words(sights: dict[str, Sight]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.nearest.format("nearly " * (each.refused_at <= 1)) for each in sights.values()))


class _Draw:
    """One call, on which answers are tried that are right but for one output."""

    def __init__(self, reference: Reference, call: Call, expected: Any, truth: Answer) -> None:
        self._reference, self._call, self._expected, self.truth = reference, call, expected, truth
        self.outputs = reference.outputs(call, self.truth)
        self.tensors = numeric(self.outputs)

    def sight(self, name: str, earlier: torch.Tensor | None, along: tuple[float, ...], *, probe: bool) -> Sight:
        """`probe` also asks what the problem's rule lets pass by design."""
        right = self.tensors[name]
        scale, found = size(right), list(self._worthless(right, earlier))
        nearest = {min(found, key=lambda each: getattr(each[2], norm)) for norm in ("largest", "mean")}
        refused_at, words = math.inf, found[0][0]
        if self._call.seed.variation == OWN or not is_inexact(right):  # elsewhere the own rule does not judge floats
            refused_at, words = max((self._refused_at(name, fake, along), words) for words, fake, _ in nearest)
        apart = least([*(each[2] for each in found), *([scale] if is_inexact(right) else [])])
        step, spares = epsilon(right) if is_inexact(right) else None, False
        has_rule = self._reference.task.rule(self._call)  # a checker of the problem's own may not bear zeros
        if (
            has_rule
            and refused_at == math.inf
            and self._call.seed.variation == OWN
            and self._passes(name, torch.zeros_like(right))
        ):
            words = ZEROS
        if probe and not has_rule and refused_at > SHARE and right.dtype in ORDINARY_FLOATS:
            wild = right + min(1000 * (scale.largest + 1), torch.finfo(right.dtype).max / 2)
            step, last = None if self._passes(name, wild) else step, (-1,) * right.dim()
            spares = self._passes(name, _with_element(right, last, wild[last]))
        gap = Gap(apart, scale)
        return Sight(gap=gap, refused_at=refused_at, nearest=words, epsilon=step, spares=spares)

    def _worthless(
        self, right: torch.Tensor, earlier: torch.Tensor | None
    ) -> Iterator[tuple[str, torch.Tensor, Norms]]:
        """The answer to other inputs stands for any constant too, which can be near both only if they are."""
        words, other = STALE, earlier
        if other is None or (other.shape, other.dtype) != (right.shape, right.dtype):
            words, other = CONSTANT, right[(0,) * right.dim()].expand_as(right)
        yield words, other, (apart := distance(other, right))
        call, task, head = self._call, self._reference.task, next(pieces(right, _HEAD))
        for tensor in [] if task.input_may_pass else tensors((call.args, call.kwargs)):
            is_room = any(tensor is each for each in call.buffers)
            if not is_room and (tensor.numel(), tensor.dtype, tensor.device) == (
                right.numel(),
                right.dtype,
                right.device,
            ):
                tensor = tensor.detach().reshape(right.shape)
                if apart.exceeds(distance(tensor[head], right[head])):  # most are plainly further off
                    found = distance(tensor, right)
                    if is_inexact(right) or not found.mean:  # a checker may use integers as indices
                        yield INPUT, tensor, found

    def _refused_at(self, name: str, worthless: torch.Tensor, along: tuple[float, ...]) -> float:
        right = self.tensors[name]
        if not (right.dtype in ORDINARY_FLOATS or right.is_complex()):
            return math.inf if self._passes(name, worthless.clone()) else 0
        return next((share for share in along if not self._passes(name, _between(right, worthless, share))), math.inf)

    def _passes(self, name: str, fake: torch.Tensor) -> bool:
        """As in a grading, a checker that raises on a bad answer has refused it."""
        leaf, reference = self.outputs[name], self._reference
        swap = _swapped((self.truth.outputs, self.truth.returned), leaf, fake if torch.is_tensor(leaf) else fake.item())
        try:
            place = f"the checker, on a worthless answer that the grader tried in case {reference.case.name},"
            with reference.doing(place), seeded(self._call.shared_seed), without_reports():
                return reference.task.judge(self._call, Answer(*swap), self._expected).fault is None
        except ProblemError as error:
            if is_out_of_gpu_memory(str(error)) or not steps.device_works():
                raise
            return False


def _between(right: torch.Tensor, worthless: torch.Tensor, share: float) -> torch.Tensor:
    """Where either is not finite, the worthless answer stays as it is."""
    fake = torch.empty_like(right)
    for piece in pieces(right):
        blend = right[piece].lerp(worthless[piece], share)
        torch.where(blend.isfinite(), blend, worthless[piece], out=fake[piece])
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
