"""One draw of a case, with the means to try answers and altered inputs on it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from grader.arena.randomness import seeded
from grader.arena.tree import map_tensors, tensors
from grader.formats.native.referee.task import NativeTask
from grader.referee import steps
from grader.referee.checking.checker import Checker, Question
from grader.referee.compare import bits
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer


class Trial:
    def __init__(self, checker: Checker, seed: Seed) -> None:
        self._checker, self.seed = checker, seed
        self.task, self.case, self._doing = checker.reference.task, checker.reference.case, checker.reference.doing
        self.native = self.task if isinstance(self.task, NativeTask) else None
        self.call = checker.reference.draw(seed)

    @contextmanager
    def doing(self, place: str) -> Iterator[None]:
        with self._doing(f"{place}, in case {self.case.name},"), seeded(self.call.shared_seed):
            yield

    def redraw(self, seed: Seed) -> "Trial":
        return Trial(self._checker, seed)

    @cached_property
    def inputs(self) -> dict[str, torch.Tensor]:
        """The tensors that a submission reads, by a name fit for a message."""
        if self.native:
            return _named(dict(zip(self.native.spec.inputs, self.call.args, strict=True)))
        arguments = _named({f"argument {at + 1}": each for at, each in enumerate(self.call.args)} | self.call.kwargs)
        written = {id(tensor) for tensor in self.call.outputs.values()}
        return {name: each for name, each in arguments.items() if id(each) not in written} or arguments

    @cached_property
    def truth(self) -> Answer:
        return _copy(steps.reference(self.task, self._doing, self.case, self.call))

    @cached_property
    def _expected(self) -> Any:
        expected = steps.expect(self.task, self._doing, self.case, self.call)
        return _copy(expected) if isinstance(expected, Answer) else expected

    @cached_property
    def outputs(self) -> dict[str, torch.Tensor]:
        """The tensors of `truth` that a submission must make."""
        if self.native:
            named = self.native.named_outputs(self.truth)
            return {} if isinstance(named, str) else _named(named)
        made = {name: each for name, each in self.truth.outputs.items() if not same(each, self.call.outputs[name])}
        return _named(made | {"the returned value": self.truth.returned}) or _named(self.truth.outputs)

    def judge(self, answer: Answer) -> Outcome:
        """As a grading would."""
        return self._checker.judge(Question(self.call, self._expected, self.truth), answer)

    def own_fault(self, answer: Answer) -> str | None:
        """What the problem's own rule says of the reference's answer. If it raises, the problem is at fault."""
        expected = self._expected
        with self.doing("the checker"):
            return self.task.judge(self.call, answer, expected).fault

    def accepts(self, answer: Answer | None) -> bool:
        return answer is not None and self.judge(answer).fault is None

    def with_output(self, name: str, fake: torch.Tensor) -> Answer:
        """The right answer, but for one output."""
        real = self.outputs[name]
        return Answer(
            *map_tensors((self.truth.outputs, self.truth.returned), lambda each: fake if each is real else each)
        )

    def answer_for(self, replacements: Mapping[str, torch.Tensor]) -> Answer | None:
        """What the reference makes of other input values, or None if it refuses them.

        The values change in place, because a task may hold its own references to the tensors.
        """
        saved = {name: self.inputs[name].clone() for name in replacements}
        with self.doing("the reference"):
            try:
                for name, values in replacements.items():
                    _overwrite(self.inputs[name], values)
                return _copy(self.task.reference(self.call))
            except Exception:
                return None
            finally:
                for name, values in saved.items():
                    _overwrite(self.inputs[name], values)

    def share(self, answer: Answer | None) -> float | None:
        """How much of the tolerance a right answer uses, where the problem's format tells."""
        return self.judge(answer).tolerance_used if answer else None


def same(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Bit for bit."""
    return (one.shape, one.dtype) == (other.shape, other.dtype) and torch.equal(bits(one), bits(other).to(one.device))


def layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.dtype


def _named(values: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    named: dict[int, tuple[str, torch.Tensor]] = {}
    for name, value in values.items():
        found = tensors(value)
        for at, tensor in enumerate(found):
            if tensor.numel():
                named.setdefault(id(tensor), (name if len(found) == 1 else f"tensor {at + 1} of {name}", tensor))
    return dict(named.values())


def _copy(answer: Answer) -> Answer:
    """A reference may return a view of an input, or a buffer that it uses again."""
    return Answer(*map_tensors((answer.outputs, answer.returned), lambda tensor: tensor.detach().clone()))


def _overwrite(target: torch.Tensor, values: torch.Tensor) -> None:
    once = tuple(
        slice(None) if stride else slice(1) for stride in target.stride()
    )  # an expanded view cannot be written
    bits(target)[once].copy_(bits(values)[once])
