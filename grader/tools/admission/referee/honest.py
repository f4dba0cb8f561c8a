"""What must hold of the generator and the reference, on any one draw."""

import dataclasses
from collections.abc import Collection, Iterator

import torch

from grader.arena.randomness import seed_globals
from grader.arena.tree import map_tensors, tensors
from grader.referee.compare import numbers, pieces
from grader.referee.hosting.float64 import Widened, drew_at_random, float_type
from grader.referee.task import Answer
from grader.tools.admission.findings import Observation
from grader.tools.admission.referee.fakes import is_plain_float
from grader.tools.admission.referee.trial import Trial, layout, same


def observe_generator(trial: Trial, again: Trial, other: Trial, buffers: Collection[str]) -> Iterator[Observation]:
    """`again` has the same seed as `trial`, and `other` another."""
    case = trial.case.name
    ours, theirs = ([layout(each) for each in tensors((one.call.args, one.call.kwargs))] for one in (trial, other))
    fault = None if ours == theirs else "two seeds gave arguments of different shapes, strides or dtypes"
    yield Observation(test="same_layout", case=case, fault=fault)
    names = [name for name in trial.inputs if name not in buffers]
    changed = [name for name in names if name not in again.inputs or not same(trial.inputs[name], again.inputs[name])]
    yield Observation(
        test="same_seed", case=case, fault=f"one seed gave two values of {changed[0]}" if changed else None
    )


def observe_reference(trial: Trial) -> Iterator[Observation]:
    case = trial.case.name
    first = trial.truth
    with trial.doing("the reference"):
        if trial.native:  # a grading seeds both sides alike, but a new problem should not ask for torch's own stream
            seed_globals(trial.call.shared_seed + 1)
        second = trial.task.reference(trial.call)
    ours, theirs = (tensors((each.outputs, each.returned)) for each in (first, second))
    repeats = len(ours) == len(theirs) and all(map(same, ours, theirs))
    refusal = trial.own_fault(first) or (None if repeats else trial.own_fault(second))
    if refusal and not repeats:
        yield Observation(test="reference_repeats", case=case, fault=f"two runs disagree: {_first_line(refusal)}")
        return
    yield Observation(test="reference_repeats", case=case)
    fault = refusal and f"the checker says: {_first_line(refusal)}"
    yield Observation(test="reference_passes", case=case, subject="reference", fault=fault, share=trial.share(first))
    if refusal:
        return
    poisoned = [name for name, tensor in trial.outputs.items() if _holds(tensor, nan_only=True)]
    if poisoned and not any(_holds(tensor, nan_only=False) for tensor in trial.inputs.values()):
        yield Observation(test="reference_finite", case=case, fault=f"the reference put NaN in {poisoned[0]}")
    else:
        yield Observation(test="reference_finite", case=case)
    if twin := _float64_twin(trial):
        outcome = trial.judge(twin)
        fault = outcome.fault and f"the checker says of the float64 answer: {_first_line(outcome.fault)}"
        yield Observation(test="float64_twin", case=case, subject="float64", fault=fault, share=outcome.tolerance_used)


def _float64_twin(trial: Trial) -> Answer | None:
    """None where there is nothing to widen, or the reference does not run on widened inputs."""
    if not trial.native:
        return _hosted_twin(trial)
    if not any(map(_widens, trial.inputs.values())):
        return None
    args, outputs = map_tensors(
        (trial.call.args, trial.call.outputs), lambda each: each.double() if _widens(each) else each
    )
    with trial.doing("the reference in float64"):
        try:
            made = trial.native.expected(dataclasses.replace(trial.call, args=args, outputs=outputs), any_dtype=True)
            like = trial.native.named_outputs(trial.truth)
            assert not isinstance(like, str)
            return trial.native.answer({name: made[name].to(like[name].dtype) for name in made})
        except Exception:
            return None


def _hosted_twin(trial: Trial) -> Answer | None:
    """Also None for a reference that draws at random, and so may draw otherwise here."""
    like = tensors((trial.truth.outputs, trial.truth.returned))
    with trial.doing("the reference in float64"):
        try:
            with Widened(float_type(like)):
                made = trial.task.reference(trial.call)
        except Exception:
            return None
        wide = tensors((made.outputs, made.returned))
        if (
            drew_at_random()
            or not any(map(_widens, like))
            or [each.shape for each in wide] != [each.shape for each in like]
        ):
            return None
    dtypes = (each.dtype for each in like)
    return Answer(*map_tensors((made.outputs, made.returned), lambda each: each.to(next(dtypes))))


def _widens(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.float16, torch.bfloat16, torch.float32)


def _holds(tensor: torch.Tensor, nan_only: bool) -> bool:
    """Whether `tensor` holds NaN or, unless `nan_only`, an infinity."""
    if not (is_plain_float(tensor) or tensor.is_complex()):
        return False
    parts = (numbers(tensor[piece]) for piece in pieces(tensor))
    return any(bool((part.isnan() if nan_only else ~part.isfinite()).any()) for part in parts)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]
