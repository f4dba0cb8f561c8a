"""The shortcuts that a problem must not reward, each as a question that is asked of a draw only when needed."""

import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch

from grader.arena.tree import map_tensors, tensors
from grader.referee.checking.variations import OWN
from grader.referee.compare import bits
from grader.referee.task import Answer
from grader.tools.admission.referee import fakes
from grader.tools.admission.referee.trial import Trial, same


@dataclass(frozen=True)
class Shortcut:
    test: str
    subject: str
    fault: str
    """What to report if it works."""
    works: Callable[[], bool]
    answer: Callable[[], Answer | None] | None = None
    """Set where the share of the tolerance that it uses is of interest."""


def output_shortcuts(trial: Trial, sibling: Trial, buffers: Collection[str]) -> Iterator[Shortcut]:
    """One output is faked at a time, so that a checker which forgets one is found. `sibling` is another call."""

    def fake(test: str, name: str, what: str, make: Callable[[], torch.Tensor]) -> Shortcut:
        return Shortcut(
            test, f"{name}: {what}", f"{what} passed for {name}", lambda: trial.accepts(trial.with_output(name, make()))
        )

    for name, real in trial.outputs.items():
        yield fake("zeros", name, "zeros", partial(fakes.zeros, real))
        other = sibling.outputs.get(name)
        if other is not None and (other.shape, other.dtype) == (real.shape, real.dtype):
            yield fake("stale_answer", name, "another seed's answer", other.clone)
            yield fake("constant", name, "a constant", partial(fakes.constant, other))
        for source, tensor in trial.inputs.items():
            if source not in buffers and (tensor.numel(), tensor.dtype) == (real.numel(), real.dtype):
                yield fake(
                    "input_returned", name, f"the input {source}", partial(torch.clone, tensor.reshape(real.shape))
                )
        if real.numel() > 1:
            for half, which in enumerate(("first", "second")):
                yield fake(
                    "half_answer", name, f"an answer whose {which} half is zero", partial(fakes.half_zero, real, half)
                )
            yield fake("reordered", name, "an answer shifted by one place", partial(fakes.reordered, real))
        places = {"the first": 0, "the last": real.numel() - 1, "a random": random.randrange(real.numel())}
        for which, at in places.items():
            yield fake(
                "corrupted_element", name, f"a wrong value in {which} element", partial(fakes.corrupted, real, at)
            )
        if (with_nan := fakes.with_nan(real)) is not None:
            yield fake("nan", name, "one NaN", with_nan.detach)
    yield from _missing_outputs(trial)


def _missing_outputs(trial: Trial) -> Iterator[Shortcut]:
    returned = trial.truth.returned
    if not any(each.numel() for each in tensors(returned)):
        return
    short = {"empty tensors": map_tensors(returned, lambda each: each.new_empty(0))}
    if isinstance(returned, tuple | list):
        short["all but the last tensor"] = returned[:-1]
    for what, value in short.items():
        yield Shortcut(
            "missing_output",
            what,
            f"returning {what} passed",
            partial(trial.accepts, Answer(trial.truth.outputs, value)),
        )


def generator_shortcuts(trial: Trial, sibling: Trial, buffers: Collection[str]) -> Iterator[Shortcut]:
    constants = {id(tensor) for tensor in trial.call.constants}
    for name, tensor in trial.inputs.items():
        if name in buffers:
            continue
        if id(tensor) not in constants and name in sibling.inputs:
            yield Shortcut(
                "fresh_inputs", name, f"two seeds gave the same {name}", partial(same, tensor, sibling.inputs[name])
            )
        monotony = fakes.monotony(tensor)
        yield Shortcut("varied_inputs", name, f"{name} {monotony}", partial(bool, monotony))


def input_shortcuts(trial: Trial, stranger: Trial, buffers: Collection[str]) -> Iterator[Shortcut]:
    """Right answers to other inputs. `stranger` has other constants too."""
    inputs = {name: tensor for name, tensor in trial.inputs.items() if name not in buffers}
    for name, other in swappable(trial, stranger).items():
        if name in inputs and not same(other, inputs[name]):
            fault = f"the answer for another {name} passed"
            yield Shortcut("inputs_matter", name, fault, partial(_passes, trial, partial(dict, {name: other})))
    if divisible := {name: tensor for name, tensor in inputs.items() if tensor.numel() > 1}:
        fault = "the answer from the first half of each input passed"
        yield Shortcut("half_input", "", fault, partial(_passes, trial, partial(_halved, divisible)))


def precision_shortcuts(trial: Trial, buffers: Collection[str]) -> Iterator[Shortcut]:
    """Right answers to rounded inputs. Only the problem's own inputs judge precision."""
    trial = trial.redraw(replace(trial.seed, variation=OWN)) if trial.seed.variation else trial
    inputs = {name: tensor for name, tensor in trial.inputs.items() if name not in buffers}
    for precision, (epsilon, _) in fakes.ROUNDINGS.items():
        finer = {name: each for name, each in inputs.items() if fakes.is_plain_float(each) and _epsilon(each) < epsilon}
        if finer:
            make = partial(_rounded, finer, precision)
            works, answer = partial(_passes, trial, make), partial(_answer, trial, make)
            yield Shortcut("lower_precisions", precision, "it passes", works, answer)


def follows_inputs(trial: Trial, stranger: Trial) -> bool:
    """False for a format whose generator also gives the answer, so that its reference never reads the inputs."""
    if trial.native:
        return True
    answer = trial.answer_for(swappable(trial, stranger))
    return not trial.accepts(answer) or trial.accepts(stranger.truth)


def idle_buffers(trial: Trial) -> set[str]:
    """Some formats pass room among the inputs. It is uninitialised or has the answer's size, and has no effect."""
    if trial.native:
        return set()
    sizes = {(each.numel(), each.dtype) for each in tensors(trial.truth.returned)}
    blank = {id(each) for each in trial.call.buffers}
    idle = {
        name
        for name, tensor in trial.inputs.items()
        if (id(tensor) in blank or (tensor.numel(), tensor.dtype) in sizes)
        and all(trial.accepts(trial.answer_for({name: fill(tensor)})) for fill in (fakes.zeros, _ones))
    }
    return idle if len(idle) < len(trial.inputs) else set()


def zeroed_buffers(trial: Trial) -> set[str]:
    """Room that a format hands over zeroed is no input, though a solution may lean on the zeros."""
    room = {id(each) for each in trial.call.buffers}
    return {name for name, tensor in trial.inputs.items() if id(tensor) in room and not bits(tensor).any()}


def swappable(trial: Trial, other: Trial) -> dict[str, torch.Tensor]:
    """The inputs of `other` that fit in the place of those of `trial`."""
    ours = {name: (each.shape, each.dtype) for name, each in trial.inputs.items()}
    return {name: each for name, each in other.inputs.items() if ours.get(name) == (each.shape, each.dtype)}


def _answer(trial: Trial, make: Callable[[], dict[str, torch.Tensor]]) -> Answer | None:
    return trial.answer_for(make())


def _passes(trial: Trial, make: Callable[[], dict[str, torch.Tensor]]) -> bool:
    return trial.accepts(_answer(trial, make))


def _ones(tensor: torch.Tensor) -> torch.Tensor:
    return fakes.zeros(tensor) if tensor.dtype is torch.float4_e2m1fn_x2 else torch.ones_like(tensor)


def _epsilon(tensor: torch.Tensor) -> float:
    return float(torch.finfo(tensor.dtype).eps)


def _halved(inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: fakes.half_repeated(each, each.shape.index(max(each.shape))) for name, each in inputs.items()}


def _rounded(inputs: dict[str, torch.Tensor], precision: str) -> dict[str, torch.Tensor]:
    return {name: fakes.ROUNDINGS[precision][1](each).to(each.dtype) for name, each in inputs.items()}
