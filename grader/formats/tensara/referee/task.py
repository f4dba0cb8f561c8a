"""A Tensara problem in the referee. A call is `solution(*inputs, *outputs, *extras)`, with the outputs zeroed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from grader.core.problem import Case, Problem
from grader.core.result import Work
from grader.errors import ProblemError
from grader.formats.tensara.describe import MODULE, STAND_IN
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, unwatched

_MAX_DETAILS = 1000


@dataclass(frozen=True)
class _Output:
    name: str
    shape: torch.Size
    dtype: torch.dtype

    def zeros(self, device: torch.device) -> torch.Tensor:
        """Made as bytes, since torch cannot fill a tensor of every dtype."""
        size = self.shape.numel() * self.dtype.itemsize
        return torch.zeros(size, dtype=torch.uint8, device=device).view(self.dtype).view(self.shape)


class TensaraTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self._modules = HostedModules(problem.settings["sources"], problem.settings["origins"], device)
        self._solve = self._modules.load(STAND_IN).solve
        definition = getattr(self._modules.load(MODULE), problem.settings["class"])
        with self._modules.running():
            self._definition = definition()
        self._outputs: dict[str, list[_Output]] = {}

    @cached_property
    def _tests(self) -> dict[str, dict[str, Any]]:
        with self._modules.running():
            sample = self.problem.settings["sample"]
            listed = self._definition.generate_sample() if sample else self._definition.generate_test_cases()
        tests: dict[str, dict[str, Any]] = {}
        for number, test in enumerate([listed] if isinstance(listed, dict) else listed):
            name = "sample" if sample else str(test["name"])
            tests[f"{name} ({number})" if name in tests else name] = test
        return tests

    def cases(self) -> tuple[Case, ...]:
        """All are sized for a GPU, so a quick check on a CPU takes only the first."""
        tests = enumerate(self._tests.items())
        return tuple(Case(name=name, params=_sizes(test), large=number > 0) for number, (name, test) in tests)

    def draw(self, case: Case, seed: Seed) -> Call:
        test = self._tests[case.name]
        with self._modules.drawing(seed):
            inputs = tuple(test["create_inputs"]())
        with self._modules.running():
            extras = tuple(self._definition.get_extra_params(test))
        if case.name not in self._outputs:
            self._outputs[case.name] = self._learn_outputs(inputs, extras)
        outputs = {each.name: each.zeros(self.device) for each in self._outputs[case.name]}
        return Call(
            args=(*inputs, *outputs.values(), *extras),
            outputs=outputs,
            zeroed=True,
            constants=tuple(each for each in extras if isinstance(each, torch.Tensor)),
            private=len(inputs),
        )

    def reference(self, call: Call) -> Answer:
        values = self._run_reference(call.args[: call.private])
        if [(each.shape, each.dtype) for each in values] != [
            (each.shape, each.dtype) for each in call.outputs.values()
        ]:
            raise ProblemError("The shapes or dtypes that reference_solution returns change from call to call.")
        return Answer(dict(zip(call.outputs, values, strict=True)))

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        sides = [tuple(each.outputs[name] for name in call.outputs) for each in (expected, answer)]
        with self._modules.running():
            right, details = self._definition.verify_result(*(side[0] if len(side) == 1 else side for side in sides))
        if right:
            return Outcome()
        lines = [f"  {key}: {value}" for key, value in details.items()] if isinstance(details, dict) else []
        return Outcome("\n".join([f"verify_result refuses {' and '.join(call.outputs)}.", *lines])[:_MAX_DETAILS])

    def work(self, case: Case) -> Work:
        with self._modules.running():
            flops = self._definition.get_flops(self._tests[case.name])
        return Work(flops=int(flops) if flops else None)

    def _run_reference(self, inputs: tuple[Any, ...]) -> list[torch.Tensor]:
        with self._modules.running():
            values = self._solve(self._definition, private_copy(inputs))
        if not all(isinstance(each, torch.Tensor) for each in values):
            raise ProblemError("reference_solution must return a tensor, or a tuple of tensors.")
        return [each.detach().to(self.device) for each in values]

    def _learn_outputs(self, inputs: tuple[Any, ...], extras: tuple[Any, ...]) -> list[_Output]:
        """Nothing declares the outputs' shapes, so the reference runs once to show them.

        A compiled solution would crash on arguments that do not fit `parameters`, and then be blamed for it.
        """
        assert self.problem.c_entry
        with self.doing("the reference"):
            values = self._run_reference(inputs)
        arguments, parameters = (*inputs, *values, *extras), self.problem.c_entry.parameters
        if [isinstance(each, torch.Tensor) for each in arguments] != [each.pointer for each in parameters]:
            given = ", ".join("a tensor" if isinstance(each, torch.Tensor) else "a number" for each in arguments)
            raise ProblemError(f"The inputs, outputs and extra parameters ({given}) do not fit the list of parameters.")
        named = zip(parameters[len(inputs) :], values, strict=False)
        return [_Output(parameter.name, value.shape, value.dtype) for parameter, value in named]


def _sizes(test: dict[str, Any]) -> dict[str, Any]:
    """The entries of a test case that are whole numbers, or tuples of them."""
    return {
        str(key): list(value) if isinstance(value, tuple | list) else value
        for key, value in test.items()
        if key != "seed"
        and all(
            type(each) is int and abs(each) < 1 << 63
            for each in (value if isinstance(value, tuple | list) else [value])
        )
    }
