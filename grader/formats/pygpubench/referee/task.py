"""A pygpubench problem in the referee. Its generator makes the expected output along with the inputs."""

import inspect
from dataclasses import dataclass
from importlib import resources
from typing import Any

import torch

from grader.arena.randomness import derive
from grader.core.problem import Case, Problem
from grader.errors import ProblemError, UsageError
from grader.formats.pygpubench.describe import MODULE
from grader.referee.compare import Rule, bits, compare
from grader.referee.hosting.modules import HostedModules
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, poison, unwatched

_STAND_IN = resources.files(__package__).joinpath("stand_in.py").read_text(encoding="utf-8")


@dataclass(frozen=True)
class _Expected:
    tensor: torch.Tensor
    rule: Rule


class PygpubenchTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self.has_checker = False
        sources = {**problem.settings["sources"], "pygpubench.py": _STAND_IN}
        self._modules = HostedModules(sources, problem.settings["origins"], device)
        self._generate = self._modules.load(MODULE).generate_test_case

    def draw(self, case: Case, seed: Seed) -> Call:
        params = {**case.params, "seed": derive(seed.call, "argument") >> 32}
        try:
            inspect.signature(self._generate).bind(**params)
        except TypeError as error:
            raise UsageError(f"generate_test_case: {error}. Pass each as --case-arg KEY=VALUE.") from None
        with self._modules.drawing(seed) as blanks:
            args, expected = _unpack(self._generate(**params))
        output = args[0]
        # Uninitialised memory is poison already. Other starting values are part of the problem, unless they are
        # the answer, which a generator leaves behind when it runs its reference on the output.
        if not blanks.among(output) and bits(output).any() and not _compare(output, expected).fault:
            poison(output, seed.generator(output.device, "poison"))
        return Call(args=args, outputs={"output": output}, private=expected)

    def reference(self, call: Call) -> Answer:
        return Answer({"output": call.private.tensor.clone()})

    def expect(self, call: Call) -> Any:
        return call.private

    def judge(self, call: Call, answer: Answer, expected: _Expected) -> Outcome:
        return _compare(answer.outputs["output"], expected, call.outputs["output"])


def _compare(got: torch.Tensor, expected: _Expected, handed: torch.Tensor | None = None) -> Outcome:
    return compare("output", got.detach(), expected.tensor, expected.rule, handed)


def _unpack(generated: Any) -> tuple[tuple[Any, ...], _Expected]:
    match generated:
        case ((torch.Tensor() as output, *inputs), (torch.Tensor() as expected, *limits)) if len(limits) in (0, 2):
            if (expected.dtype, expected.numel()) != (output.dtype, output.numel()):
                raise ProblemError(
                    f"generate_test_case gave an output of {output.dtype} {tuple(output.shape)}, "
                    f"but expects {expected.dtype} {tuple(expected.shape)}."
                )
            copy = expected.detach().reshape(output.shape).clone(memory_format=torch.contiguous_format)
            rule = Rule("tolerance", rtol=float(limits[0]), atol=float(limits[1]), either=True) if limits else Rule()
            return (output, *inputs), _Expected(copy.to(output.device), rule)
    raise ProblemError(
        "generate_test_case must return (output, *inputs), and then (expected,) or (expected, rtol, atol)."
    )
