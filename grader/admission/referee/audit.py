"""The quick audit of a problem: whether zeros or an input pass as its answer. `Engine.inspect` calls `weaknesses`."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

from grader.admission.referee import fakes
from grader.admission.referee.trial import Trial
from grader.arena.tree import map_tensors
from grader.referee.seeds import case_seeds
from grader.referee.task import Answer, Doing, Task


def weaknesses(task: Task, doing: Doing) -> list[str]:
    """Empty for a sound problem, which costs one draw of its first scored case. A shortcut must pass on two draws."""
    with doing("the list of cases"):
        cases = task.cases()
    affordable = [case for case in cases if not (case.large and task.device.type == "cpu")] or list(cases)
    case = next((each for each in affordable if each.timed and each.weight), affordable[0])
    seeds = case_seeds()
    found = _passing(Trial(task, case, next(seeds), doing))
    return [each for each in _passing(Trial(task, case, next(seeds), doing)) if each in found] if found else []


def _passing(trial: Trial) -> list[str]:
    return list(dict.fromkeys(words for words, make in _shortcuts(trial) if trial.accepts(make())))


def _shortcuts(trial: Trial) -> Iterator[tuple[str, Callable[[], Answer]]]:
    outputs, blank = trial.outputs.values(), {id(each) for each in trial.call.buffers}
    if outputs:
        yield "zeros pass", partial(_with_outputs, trial, fakes.zeros)
    for tensor in trial.inputs.values():
        if id(tensor) not in blank and {(each.numel(), each.dtype) for each in outputs} == {
            (tensor.numel(), tensor.dtype)
        }:
            yield "the input passes", partial(_with_outputs, trial, tensor.reshape_as)


def _with_outputs(trial: Trial, fake: Callable[[torch.Tensor], torch.Tensor]) -> Answer:
    made = {id(each) for each in trial.outputs.values()}
    whole = (trial.truth.outputs, trial.truth.returned)
    return Answer(*map_tensors(whole, lambda each: fake(each).detach() if id(each) in made else each))
