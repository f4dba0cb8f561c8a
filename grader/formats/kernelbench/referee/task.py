"""A KernelBench problem in the referee. The weights are fixed for a case; the inputs are new for each call."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from grader.arena.models import place
from grader.arena.randomness import derive
from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.formats.kernelbench.describe import MODULE, PRECISIONS
from grader.formats.kernelbench.referee import weights
from grader.formats.kernelbench.referee.model import ReferenceModel
from grader.referee.compare import Rule
from grader.referee.hosting.imports import ImportingTask
from grader.referee.hosting.state import Snapshot
from grader.referee.hosting.values import compare_returned
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, unwatched


class KernelBenchTask(ImportingTask):
    MODULE = MODULE
    is_a_model = True

    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self.has_checker = False
        self._model: ReferenceModel | None = None
        self._built_for: tuple[int, str] | None = None
        self._imported_state = Snapshot(self._module) if len(problem.cases) > 1 else None
        self._last_expected: Any = None
        """The `setup` of the call that the model last ran, if `expect` ran it."""

    def draw(self, case: Case, seed: Seed) -> Call:
        dtype, tolerance = PRECISIONS[case.params["precision"]]
        with self._modules.drawing(seed), self.device:
            inputs = self._module.get_inputs()
            if not isinstance(inputs, list | tuple):
                raise ProblemError(
                    f"get_inputs must return one list, of the arguments of one call, not a {type(inputs).__name__}."
                )
            inputs = tuple(place(inputs, self.device, getattr(torch, dtype)))
        setup = {
            "seed": derive(seed.case, "weights") >> 32,
            "device": str(self.device),
            "dtype": dtype,
            "eval": case.params.get("eval", False),
            "keeps_inputs": bool(self._model and self._model.keeps_inputs),
        }
        atol, rtol = (case.params.get(name, tolerance) for name in ("atol", "rtol"))
        rule = Rule(match="tolerance", atol=atol, rtol=rtol)
        return Call(args=inputs, returns=True, setup=setup, private=rule)

    def reference(self, call: Call) -> Answer:
        self._last_expected = None
        with self._modules.running():
            return Answer(returned=self._model_for(call).run(call))

    def expect(self, call: Call) -> Answer:
        expected = self.reference(call)
        self._last_expected = call.setup
        return expected

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return compare_returned("output", answer.returned, expected.returned, self.rule(call))

    def rule(self, call: Call) -> Rule:
        rule: Rule = call.private
        return rule

    def advance(self, call: Call) -> None:
        if self._last_expected is not call.setup:  # the model holds what another run left, perhaps one in float64
            self.expect(call)
        self._model_for(call).keep()

    def start_over(self) -> None:
        if self._model:
            self._model.start_over()
        if self._model and self._imported_state:  # the cases before this model's may have changed the module
            self._model.rewind()
            self._imported_state.restore()
            self._built_for = None
        self._last_expected = None

    @contextlib.contextmanager
    def trying(self) -> Iterator[None]:
        assert self._model
        try:
            yield
        finally:
            self._model.start_over()

    def twin(self, call: Call) -> Callable[[Call], Answer]:
        step = self._model_for(call).twin()

        def answer(call: Call) -> Answer:
            self._last_expected = None
            with self._modules.running():
                return Answer(returned=step(call))

        return answer

    def explain(self, call: Call, ask_the_driver: Callable[[], Any]) -> str | None:
        super().explain(call, ask_the_driver)
        model = self._model_for(call)
        hint = weights.difference(model.weights(), ask_the_driver())
        with self._modules.running():
            if hint and not model.builds_alike():
                raise ProblemError(
                    "Model draws other weights each time it is built, from a source that no seed reaches, "
                    "so no submission can have the same ones."
                )
        return hint

    def weight_bytes(self) -> int:
        return self._model.weight_bytes() if self._model else 0

    def _model_for(self, call: Call) -> ReferenceModel:
        wanted = (call.setup["seed"], call.setup["dtype"])
        if self._model is None or self._built_for != wanted:
            if self._model:
                self._model.rewind()
            self._model = None  # free the last case's first
            self._model, self._built_for = ReferenceModel(self._module, call.setup), wanted
        return self._model
