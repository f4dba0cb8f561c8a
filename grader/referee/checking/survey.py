"""Tries worthless answers on a case before any submission runs, and finds a check and inputs on which they fail."""

import contextlib
import itertools
import math
from dataclasses import replace
from typing import Any

import torch

from grader.arena.randomness import derive
from grader.arena.tree import tensors
from grader.core.options import Method
from grader.referee import steps
from grader.referee.checking.norms import is_finite, is_inexact
from grader.referee.checking.reference import FEW, Reference, Unbearable, numeric
from grader.referee.checking.standard import INPUT, LEAST_CHECK, SHARE, Gap, Rounding, Sight, Standard
from grader.referee.checking.variations import HUGE, LARGE, LARGER, LARGEST, OWN, SIGNED, VARIATIONS, WANDERING
from grader.referee.checking.worthless import Draw
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call

_LADDER = (
    *itertools.product((OWN, SIGNED, LARGE, LARGER), [Rounding.GENEROUS]),
    *itertools.product((OWN, SIGNED, LARGE), [Rounding.BARE]),
    *itertools.product((WANDERING, HUGE, LARGEST), [Rounding.GENEROUS]),
    (LARGEST, Rounding.BARE),
)
"""Inputs and allowances, from the least to the most likely to trouble honest code."""
_OWN_LADDER = tuple(itertools.product([OWN], Rounding))
_DRAWS_FOR_FEW = 7


def survey(reference: Reference, options: Method, seed: Seed) -> Standard:
    """From the first draw on, where no rehearsal has made one."""
    task, doing, case, call = reference.task, reference.doing, reference.case, reference.draw(seed)
    expected, truth, whole = steps.expect(task, doing, case, call), reference.answer(call), Survey(reference, options)
    steps.require_pass(task, doing, case, call, truth, expected)
    standard = whole.glance(call, expected, truth)
    del call, expected, truth
    return standard or whole.search()


def baseline_standard(reference: Reference) -> Standard | None:
    """None unless it is a model's baseline."""
    if not reference.is_a_models_baseline:
        return None
    words = (reference.baseline_inputs or {}).get(reference.case.name)
    return Standard(next((number for number, each in enumerate(VARIATIONS) if each.words == words), OWN))


class Survey:
    """Of one case. It leaves a reference with state as it found it."""

    def __init__(self, reference: Reference, options: Method) -> None:
        self._reference, self._task, self._options = reference, reference.task, options
        self._ladder = _LADDER if reference.may_vary and reference.is_scored else _OWN_LADDER
        self._seen: dict[int, dict[str, Sight]] = {}
        self._earlier: dict[str, torch.Tensor] = {}
        """The last draw's answer."""
        self._draws, self._sizes_vary = itertools.count(), False

    def glance(self, call: Call, expected: Any, truth: Answer) -> Standard | None:
        """From a call on the problem's own inputs. Mostly, one more draw shows that its own rule is enough.

        Otherwise it gives None: let go of the call, for its memory, and ask `search`.
        """
        reference, draw = self._reference, Draw(self._reference, call, expected, truth)
        self._seed, self._input_shapes = call.seed, _shapes((call.args, call.kwargs))
        self._names, self._output_shapes = list(draw.tensors), _shapes(draw.tensors)
        self._is_few = any(each.numel() < FEW for each in draw.tensors.values())
        if standard := baseline_standard(reference):
            return standard
        if self._options.checks == "home":
            return None if self._options.audit and reference.is_scored else Standard()
        finite = not reference.may_vary or all(map(is_finite, draw.tensors.values()))
        self._plain = Standard(weaknesses=() if reference.is_scored else None, is_finite=finite)
        if not (reference.is_scored or any(is_inexact(each) and each.numel() >= FEW for each in draw.tensors.values())):
            return self._plain
        other = self._draw(OWN)
        self._earlier = numeric(reference.outputs(other, reference.answer(other)))
        del other
        sights = self._try(draw, (SHARE**2 if self._is_few else SHARE,), probe=False)
        if any(each.refused_at == math.inf for each in sights.values()):
            return None
        return replace(self._plain, gaps={OWN: {name: each.gap for name, each in sights.items()}})

    def search(self) -> Standard:
        with self._task.trying():
            if self._options.checks == "strict":
                return self._climb()
            sights = self._sights(OWN, (1,), probe=False)
            return Standard(weaknesses=() if any(each.refused_at <= 1 for each in sights.values()) else _words(sights))

    def _climb(self) -> Standard:
        """The first step on which every output tells, or else the first on which most do."""
        best, telling = self._plain, -1
        for variation, rounding in self._ladder:
            decided = self._decide(variation, rounding)
            if (count := sum(tells for _, tells in decided.values())) > telling:
                both = {OWN: self._decide(OWN, Rounding.GENEROUS), variation: decided}
                gaps = {each: {name: gap for name, (gap, _) in found.items()} for each, found in both.items()}
                best, telling = replace(best, variation=variation, gaps=gaps), count
            if telling == len(self._names):
                break
        own = self._seen[OWN].values()
        if (telling and not any(each.is_loophole for each in own)) or not self._reference.is_scored:
            return replace(best, keeps_rule=any(each.nearest == INPUT for each in own))
        is_void = not any(each.gap.apart.largest for each in own)
        return replace(best, weaknesses=_words(self._seen[OWN]), is_void=is_void)

    def _decide(self, variation: int, rounding: Rounding) -> dict[str, tuple[Gap, bool]]:
        if variation not in self._seen:
            self._seen[variation] = {}
            with contextlib.suppress(Unbearable):
                self._seen[variation] = self._sights(variation, (SHARE, LEAST_CHECK, 1), probe=True)
        seen = self._seen[variation]
        return {name: each.decide(rounding, is_a_model=self._task.is_a_model) for name, each in seen.items()}

    def _sights(self, variation: int, along: tuple[float, ...], *, probe: bool) -> dict[str, Sight]:
        """The first draw also takes a model with state past its first call, which may be unlike the rest."""
        self._earlier.clear()
        self._look(variation, (), probe=False)
        count = _DRAWS_FOR_FEW if self._is_few or VARIATIONS[variation].wanders else 1
        draws = [self._look(variation, along, probe=probe) for _ in range(count)]
        return {name: Sight.of_draws([each[name] for each in draws if name in each]) for name in draws[0]}

    def _draw(self, variation: int) -> Call:
        """All share one seed for dropout and the like, since the submission is told it."""
        seed = Seed(self._seed.case, derive(self._seed.call, f"survey {next(self._draws)}"), variation)
        call = replace(self._reference.draw(seed), shared_seed=self._seed.shared)
        self._sizes_vary |= _shapes((call.args, call.kwargs)) != self._input_shapes
        return call

    def _look(self, variation: int, along: tuple[float, ...], *, probe: bool) -> dict[str, Sight]:
        reference = self._reference
        with reference.bearing() if variation != OWN else contextlib.nullcontext():
            call = self._draw(variation)
            expected = steps.expect(self._task, reference.doing, reference.case, call)
            draw = Draw(reference, call, expected, reference.answer(call, expected if self._task.rule(call) else None))
            if variation != OWN:
                reference.require_usable(call, draw.truth, finite=self._plain.is_finite)
                if _shapes(draw.tensors) != self._output_shapes and not self._sizes_vary:
                    raise Unbearable
            sights = self._try(draw, along, probe=probe) if along else {}
            may_reuse_its_memory = not self._task.rule(call)
            self._earlier = {
                name: each.clone() if may_reuse_its_memory else each for name, each in draw.tensors.items()
            }
            tightest = self._ladder[-1][1]
            if probe and any(each.refused_at > SHARE and each.allowed(tightest) for each in sights.values()):
                noise = reference.noise(call, self._earlier)
                sights = {
                    name: replace(each, gap=replace(each.gap, noise=noise[name])) for name, each in sights.items()
                }
            reference.advance(call)
        return sights

    def _try(self, draw: Draw, along: tuple[float, ...], *, probe: bool) -> dict[str, Sight]:
        """Where sizes vary, another draw's integers could be indices out of range."""
        earlier, self._earlier = self._earlier, {}
        usable = {name: each for name, each in earlier.items() if is_inexact(each) or not self._sizes_vary}
        return {name: draw.sight(name, usable.get(name), along, probe=probe) for name in draw.tensors}


def _shapes(nest: Any) -> list[torch.Size]:
    return [each.shape for each in tensors(nest)]


def _words(sights: dict[str, Sight]) -> tuple[str, ...]:
    weak = [each for each in sights.values() if each.refused_at > LEAST_CHECK]
    return tuple(dict.fromkeys(each.nearest.format("nearly " * (each.refused_at <= 1)) for each in weak))
