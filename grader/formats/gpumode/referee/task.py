"""A GPU MODE problem in the referee: its generator, its reference and its own checker."""

from typing import Any

import torch

from grader.arena.tree import tensors
from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import plain, private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed, derive
from grader.referee.task import Answer, Call, Task


class GpuModeTask(Task):
    def __init__(self, problem: Problem, device: torch.device) -> None:
        super().__init__(problem, device)
        self._modules = HostedModules(problem.support, problem.settings["origins"], device)
        self._module = self._modules.load("reference")
        self._sizes: dict[str, list[int]] = {}

    def draw(self, case: Case, seed: Seed) -> Call:
        params = dict(case.params)
        if "seed" in params and not self.problem.settings["keeps_seed"]:
            params["seed"] = derive(seed.call, "argument") >> 32
        with self._modules.drawing(seed) as blanks:
            data = self._module.generate_input(**params)
        return Call(args=(data,), returns=True, buffers=blanks.among(data), private=case.name)

    def reference(self, call: Call) -> Answer:
        with self._modules.running():
            returned = plain(self._module.ref_kernel(private_copy(call.args[0])))
        self._sizes[call.private] = _sizes(returned)
        return Answer(returned=returned)

    def expect(self, call: Call) -> None:
        return None

    def judge(self, call: Call, answer: Answer, expected: None) -> Outcome:
        # A checker runs the reference, which writes into its `data`.
        with self._modules.running():
            outcome = self._module.check_implementation(private_copy(call.args[0]), answer.returned)
        return Outcome(_complaint(outcome) or self._wrong_sizes(call, answer))

    def _wrong_sizes(self, call: Call, answer: Answer) -> str | None:
        """Some checkers broadcast or zip, and so find no fault in an empty answer."""
        got = _sizes(answer.returned)
        if got == self._sizes.get(call.private) or got == (expected := _sizes(self.reference(call).returned)):
            return None
        return f"The answer has tensors of {got[:8]} elements, but the reference's have {expected[:8]}."


def _sizes(returned: Any) -> list[int]:
    return [tensor.numel() for tensor in tensors(returned)]


def _complaint(outcome: Any) -> str | None:
    match outcome:
        case str():
            return outcome or None
        case (passed, message) if not isinstance(passed, str):
            return None if passed else str(message) or "The problem's checker refused the answer."
    raise ProblemError(f"check_implementation must return (passed, message) or a string, not {type(outcome).__name__}.")
