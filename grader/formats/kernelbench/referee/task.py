"""A KernelBench problem in the referee. The weights are fixed for a case; the inputs are new for each call."""

from typing import Any

import torch

from grader.arena.models import build, place
from grader.core.problem import Case, Problem
from grader.formats.kernelbench.describe import MODULE, PRECISIONS
from grader.referee.compare import Rule
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import compare_returned, plain, private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed, derive
from grader.referee.task import Answer, Call, Task


class KernelBenchTask(Task):
    def __init__(self, problem: Problem, device: torch.device) -> None:
        super().__init__(problem, device)
        self._modules = HostedModules(problem.support, problem.settings["origins"], device)
        self._module = self._modules.load(MODULE)
        self._built: tuple[Any, Any] = (None, None)

    def draw(self, case: Case, seed: Seed) -> Call:
        dtype, tolerance = PRECISIONS[case.params["precision"]]
        with self._modules.drawing(seed), self.device:
            inputs = tuple(place(each, self.device, getattr(torch, dtype)) for each in self._module.get_inputs())
        setup = {
            "module": MODULE,
            "seed": derive(seed.case, "weights") >> 32,
            "device": str(self.device),
            "dtype": dtype,
        }
        rule = Rule(match="tolerance", atol=tolerance, rtol=tolerance)
        return Call(args=inputs, returns=True, setup=setup, private=rule)

    def reference(self, call: Call) -> Answer:
        with self._modules.running(), torch.no_grad():
            return Answer(returned=plain(self._model(call.setup)(*private_copy(call.args))))

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return compare_returned("output", answer.returned, expected.returned, call.private)

    def _model(self, setup: dict[str, Any]) -> Any:
        if self._built[0] != setup:
            self._built = (setup, build(self._module.Model, self._module, setup))
        return self._built[1]
