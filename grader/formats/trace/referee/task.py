"""A definition in the referee. The outputs are always passed, and always read back from what the driver returns."""

import os
from typing import Any

import msgspec
import torch

from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.formats.trace.describe import MODULE, SOL
from grader.formats.trace.plan import Argument, CasePlan
from grader.formats.trace.referee import inputs, tolerance
from grader.formats.trace.schema import Tolerance
from grader.referee.compare import misfit
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import private_copy
from grader.referee.outcome import Outcome, combined
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, poison, unwatched


class TraceTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self._plans = msgspec.convert(problem.settings["plans"], dict[str, CasePlan])
        if device.type == "cpu" and "triton" in problem.settings["sources"][f"{MODULE}.py"]:
            os.environ["TRITON_INTERPRET"] = "1"  # The only way to run a reference in Triton without a GPU.
        self._modules = HostedModules(problem.settings["sources"], problem.settings["origins"], device)
        self._module = self._modules.load(MODULE)
        self._constants: tuple[str, dict[str, torch.Tensor]] = ("", {})

    def draw(self, case: Case, seed: Seed) -> Call:
        plan = self._plans[case.name]
        constants = self._constants_of(case.name)
        given = self._custom_inputs(plan, seed) | constants
        values = [given[each.name] if each.name in given else self._drawn(each) for each in plan.inputs]
        outputs = [self._output(each, seed) for each in plan.outputs]
        dtypes = {each.name: each.dtype for each in plan.outputs}
        return Call(
            args=(*values, *outputs),
            returns=True,
            constants=tuple(constants.values()),
            buffers=tuple(outputs),
            setup={"inputs": len(values), "outputs": dtypes, "device": str(self.device)},
            private=plan,
        )

    def reference(self, call: Call) -> Answer:
        plan: CasePlan = call.private
        with self._modules.running():
            result = self._module.run(*private_copy(call.args[: len(plan.inputs)]))
        if isinstance(result, dict):
            result = [result[each.name] for each in plan.outputs if each.name in result]
        values = result if isinstance(result, tuple | list) else [result]
        if len(values) != len(plan.outputs) or not all(isinstance(each, torch.Tensor | int | float) for each in values):
            names = ", ".join(each.name for each in plan.outputs)
            raise ProblemError(f"The reference must return one tensor or number for each output: {names}.")
        self.note_devices(values)
        return Answer(returned=tuple(map(self._as_tensor, values, plan.outputs)))

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return self._compare(call.private, answer, expected, call.private.tolerance)

    def judge_further(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        home: Tolerance = call.private.tolerance
        if (ratio := home.strict_ratio) == home.required_matched_ratio:
            return Outcome()
        return self._compare(
            call.private, answer, expected, msgspec.structs.replace(home, required_matched_ratio=ratio)
        )

    def compared(self, call: Call, answer: Answer) -> dict[str, Any]:
        return dict(zip((each.name for each in call.private.outputs), answer.returned, strict=True))

    def _compare(self, plan: CasePlan, answer: Answer, expected: Answer, rule: Tolerance) -> Outcome:
        names, is_sol = [each.name for each in plan.outputs], self.problem.format == SOL
        if not isinstance(answer.returned, tuple | list) or len(answer.returned) != len(names):
            return Outcome(f"The call must give one value for each output: {', '.join(names)}.")
        return combined(
            Outcome(fault)
            if (fault := misfit(name, got, wanted.shape, wanted.dtype))
            else tolerance.compare(name, got, wanted, rule, is_sol)
            for name, got, wanted in zip(names, answer.returned, expected.returned, strict=True)
        )

    def _constants_of(self, case: str) -> dict[str, torch.Tensor]:
        """Only one case's are kept, as they may be large."""
        if self._constants[0] != case:
            self._constants = ("", {})
            made = {
                each.name: (inputs.from_blob if each.blob else inputs.filled)(each, self.device)
                for each in self._plans[case].inputs
                if each.is_constant
            }
            self._constants = (case, made)
        return self._constants[1]

    def _custom_inputs(self, plan: CasePlan, seed: Seed) -> dict[str, Any]:
        if not (names := [each.name for each in plan.inputs if each.fill == "custom"]):
            return {}
        function = self.problem.settings["custom"]
        scalars = {each.name: each.value for each in plan.inputs if each.fill == "scalar"}
        with self._modules.drawing(seed):
            made = getattr(self._module, function)(plan.sizes | scalars, self.device)
        if missing := [name for name in names if not isinstance(made, dict) or name not in made]:
            raise ProblemError(f"{function} must return a dict that holds {missing[0]}.")
        return {name: made[name].to(self.device) if torch.is_tensor(made[name]) else made[name] for name in names}

    def _drawn(self, argument: Argument) -> Any:
        if argument.fill == "scalar":
            return argument.value
        tensor = inputs.filled(argument, self.device)
        return tensor.item() if argument.shape is None else tensor

    def _output(self, argument: Argument, seed: Seed) -> torch.Tensor:
        if argument.fill == "poison":
            return poison(inputs.blank(argument, self.device), seed.generator(self.device, f"poison {argument.name}"))
        return inputs.filled(argument, self.device)

    def _as_tensor(self, value: Any, output: Argument) -> torch.Tensor:
        if isinstance(value, torch.Tensor):
            return value.detach().to(self.device)
        return torch.tensor(value, dtype=getattr(torch, output.dtype), device=self.device)
