"""Judges the calls of one case: by the format's own rule and, unless that alone was asked for, by the strict checks."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from grader.arena.randomness import seeded
from grader.core.options import Method
from grader.core.result import Verdict
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee import steps
from grader.referee.checking import appeal
from grader.referee.checking.norms import Norms, as_tensor, distance, epsilon, is_inexact, least, most, size
from grader.referee.checking.reference import Outputs, Reference, numeric
from grader.referee.checking.standard import LEAST_CHECK, Gap, Noise, Rounding, Standard
from grader.referee.checking.twin import Twin, agree
from grader.referee.checking.variations import CHECKED, OWN, VARIATIONS
from grader.referee.compare import Rule, compare, misfit, tolerance_used
from grader.referee.hosting.float64 import drew_at_random
from grader.referee.hosting.values import compare_leaf
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, ReferenceFault

Noises = Callable[[], dict[str, Noise]]
"""`Reference.noise` for one call, which is measured only if it is needed."""
NEAR_MISS = 100.0
"""Only an answer within so many tolerances is worth a float64 run on the CPU, if the GPU has no room for one."""
DROWNED = "the reference's own rounding is as large as what sets its answer apart from a worthless one"


@dataclasses.dataclass(frozen=True)
class Question:
    """A call, and what the reference made of it before the submission was asked."""

    call: Call
    expected: Any
    truth: Answer | None
    """The reference's answer, wherever the strict checks may need it."""


class Checker:
    def __init__(self, reference: Reference, standard: Standard, options: Method) -> None:
        self.reference, self.standard, self.strict = reference, standard, options.checks == "strict"
        self._task = reference.task
        self._varies = self.strict and reference.may_vary
        self.weaknesses = standard.weaknesses
        self._twin = Twin(reference)

    @property
    def timed_inputs(self) -> str | None:
        """How they differ from the problem's own, if they do."""
        return VARIATIONS[self.standard.variation].words if self.standard.variation else None

    @property
    def last_variations(self) -> list[int]:
        """Those that the case has not been timed on."""
        wanted = self._varies and not self.reference.is_a_models_baseline
        return [each for each in CHECKED if wanted and each != self.standard.variation]

    @property
    def changed_inputs(self) -> list[int]:
        return [*filter(None, [self.standard.variation]), *self.last_variations]

    def ask(self, seed: Seed, *, optional: bool = False) -> Question:
        """An `optional` question raises `Unbearable` if the reference has no finite answer to it."""
        reference, seed = self.reference, seed if self._varies else dataclasses.replace(seed, variation=OWN)
        with reference.bearing() if optional else contextlib.nullcontext():
            call = reference.draw(seed)
            expected = steps.expect(self._task, reference.doing, reference.case, call)
        truth = reference.answer(call, expected) if isinstance(expected, Answer) or self._has_limits(call) else None
        if optional and truth:
            reference.require_usable(call, truth, finite=self.standard.is_finite)
        return Question(call, expected, truth)

    def judge(self, question: Question, answer: Answer) -> Outcome:
        """A checker that raises on the answer has refused it."""
        try:
            with self.reference.doing("the checker, on the submission's output,", Verdict.WRONG_ANSWER):
                outcome = self._judge(question, answer)
        except ProblemError as error:
            if isinstance(error, ReferenceFault) or (
                self._task.device.type == "cuda" and is_out_of_gpu_memory(str(error))
            ):
                raise
            outcome = Outcome(str(error))
        if not (variation := question.call.seed.variation):
            return outcome
        if outcome.fault is None:  # the tolerance and the notes speak of the problem's own inputs
            return Outcome()
        return dataclasses.replace(outcome, fault=f"{outcome.fault}\n{changed(variation)}", passes_home=True)

    def advance(self, call: Call) -> None:
        """The submission has made this call."""
        self.reference.advance(call)
        self._twin.follow(call)

    def _gaps(self, call: Call) -> dict[str, Gap]:
        return self.standard.gaps.get(call.seed.variation, {})

    def _has_limits(self, call: Call) -> bool:
        return any(gap.allowed for gap in self._gaps(call).values())

    def _judge(self, question: Question, answer: Answer) -> Outcome:
        call, truth, outcome = question.call, question.truth, Outcome()
        variation, rule = call.seed.variation, self._task.rule(call)
        by_own_rule = variation == OWN or (variation == self.standard.variation and self.standard.keeps_rule)
        if by_own_rule:
            with seeded(call.shared_seed):
                outcome = self._task.judge(call, answer, question.expected)
        if self.strict and not outcome.fault:
            further = self._task.judge_further(call, answer, question.expected)
            outcome = outcome.then(dataclasses.replace(further, passes_home=True)) if further.fault else outcome
        may_appeal = rule and outcome.max_error is not None  # rounding cannot explain any other fault
        goes_on = may_appeal if outcome.fault else not by_own_rule or self._has_limits(call)
        if not (self.strict and truth and goes_on):
            return outcome
        pairs = list(self.reference.pairs(call, answer, truth))
        got, wanted = {name: each for name, each, _ in pairs}, {name: each for name, _, each in pairs}
        drift = functools.partial(self._twin.outputs, call, rule=rule) if rule else None
        noise = functools.cache(lambda: self.reference.noise(call, wanted, drift))
        if rule and outcome.fault:
            outcome = self._appeal(call, got, wanted, rule, outcome)
        elif rule and not by_own_rule:
            outcome = self._within_rounding(call, got, wanted, rule, noise)
        return outcome if outcome.fault else outcome.then(self._within_gaps(call, got, wanted, noise))

    def _within_gaps(self, call: Call, got: Outputs, wanted: Outputs, noise: Noises) -> Outcome:
        """The error is a small share of what sets the answer apart from a worthless one."""
        tensors = numeric(wanted)
        for name, gap in self._gaps(call).items():
            if not (
                gap.allowed and name in tensors and (error := distance(got[name], tensors[name])).exceeds(gap.allowed)
            ):
                continue
            scale = size(tensors[name])
            allowed, limit = gap.grown(gap.allowed, scale), gap.grown(gap.apart, scale) * LEAST_CHECK
            if error.exceeds(allowed) and not error.exceeds(most([allowed, limit])):  # this call may be a noisy one
                allowed = most([allowed, least([limit, noise()[name].exact * appeal.LEEWAY])])
            if error.exceeds(allowed):
                why = (
                    "An error must be far below that of zeros, an input or the answer to other inputs, which can "
                    f"be as little as {gap.apart.largest:.3g} at most, and {gap.apart.mean:.3g} on average."
                )
                return _refusal(name, got[name], tensors[name], error, allowed, why)
        return Outcome()

    def _within_rounding(self, call: Call, got: Outputs, wanted: Outputs, rule: Rule, noise: Noises) -> Outcome:
        """For changed inputs, where sums may cancel: errors are judged by the size of the whole output."""
        for name, leaf in wanted.items():
            ours, right = as_tensor(got[name]), as_tensor(leaf)
            if ours is None or right is None or misfit(name, ours, right.shape, right.dtype):
                if (outcome := compare_leaf(name, got[name], leaf, rule)).fault:
                    return outcome
                continue
            error, due, gap = distance(ours, right), self._due(name, right, rule), self._gaps(call).get(name)
            allowed = due + gap.noise.either * appeal.LEEWAY if gap else due
            if error.exceeds(allowed) and error.exceeds(
                allowed := most([allowed, due + noise()[name].either * appeal.LEEWAY])
            ):
                return _refusal(name, ours, right, error, allowed, "That is more than rounding explains.")
        return Outcome()

    def _due(self, name: str, right: torch.Tensor, rule: Rule) -> Norms:
        """What the problem's own inputs are allowed, and rounding."""
        if not is_inexact(right):
            return Norms()
        own, slack = self.standard.gaps.get(OWN, {}).get(name), Norms(rule.atol, rule.atol)
        slack = least([slack, own.allowed]) if own and own.allowed else slack
        return slack + size(right) * max(rule.rtol, Rounding.GENEROUS.share(epsilon(right)))

    def _appeal(self, call: Call, got: Outputs, wanted: Outputs, rule: Rule, refusal: Outcome) -> Outcome:
        if appeal.is_hopeless(got, wanted, rule.atol):
            return refusal
        missed_by = _missed_by(got, wanted, rule)
        for device in (None, "cpu"):
            if device and (missed_by > NEAR_MISS or self._is_drowned(call, got, wanted)):
                break
            try:
                stands = self._stands(call, got, wanted, rule, device)
            except (ProblemError, RuntimeError) as error:
                if not is_out_of_gpu_memory(str(error)):
                    raise
            else:
                return Outcome(tolerance_used=missed_by, note=appeal.NOTE) if stands else refusal
        return dataclasses.replace(
            refusal, fault=f"{refusal.fault}\nThere was no memory to confirm this by a float64 run."
        )

    def _stands(self, call: Call, got: Outputs, wanted: Outputs, rule: Rule, device: str | None) -> bool:
        if not ((exact := self.reference.exact(call, wanted, device)) and appeal.is_near(wanted, exact)):
            return False
        if appeal.stands(got, wanted, exact, rule, at_random=drew_at_random()):
            if call.seed.variation == self.standard.variation and self._is_drowned(call, got, wanted):
                self.weaknesses = self.weaknesses or (DROWNED,)
            return True
        drifted = None if device else self._twin.outputs(call, exact, rule)
        return drifted is not None and agree(got, drifted, rule)

    def _is_drowned(self, call: Call, got: Outputs, wanted: Outputs) -> bool:
        """Whether the answer lies about as far from the reference's as a worthless one does."""
        tensors, gaps = numeric(wanted), self._gaps(call)
        return bool(gaps) and all(
            distance(got[name], tensors[name]).mean > gap.grown(gap.apart, size(tensors[name])).mean * LEAST_CHECK
            for name, gap in gaps.items()
        )


def _missed_by(got: Outputs, wanted: Outputs, rule: Rule) -> float:
    """The largest error of any floating tensor, in tolerances."""
    return max(
        (
            math.inf if misfit(name, got[name], each.shape, each.dtype) else tolerance_used(got[name], each, rule)
            for name, each in wanted.items()
            if isinstance(each, torch.Tensor) and is_inexact(each)
        ),
        default=math.inf,
    )


def _refusal(name: str, got: Any, right: torch.Tensor, error: Norms, allowed: Norms, why: str) -> Outcome:
    found, ours = Outcome(), as_tensor(got)
    if error.largest > allowed.largest and ours is not None and ours.numel() == right.numel():
        rule = Rule("tolerance", atol=allowed.largest) if is_inexact(right) else Rule("value")
        found = compare(name, ours.reshape(right.shape).to(right.dtype), right, rule)
    if found.fault is None:
        fault = f"{name} is off by {error.mean:.3g} on average, where {allowed.mean:.3g} is allowed."
        found = Outcome(fault, max_error=error.largest if math.isfinite(error.largest) else None)
    return dataclasses.replace(found, fault=f"{found.fault}\n{why}", passes_home=True)


def changed(variation: int) -> str:
    words = VARIATIONS[variation].words
    return f"The inputs were changed ({words}): the task is to equal the model, and not only where the problem draws."
