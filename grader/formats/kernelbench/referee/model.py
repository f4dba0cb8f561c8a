"""The reference model. It can be run on a call any number of times, and keeps only what the submission's calls did."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from grader.arena.models import build, weight_sums
from grader.arena.randomness import seeded
from grader.arena.tree import map_tensors, tensors
from grader.referee.hosting.float64 import Widened
from grader.referee.hosting.state import Snapshot
from grader.referee.hosting.values import plain, private_copy
from grader.referee.task import Call


class ReferenceModel:
    """Use it only while the problem's modules are `running`."""

    def __init__(self, module: ModuleType, setup: dict[str, Any]) -> None:
        self._module, self._setup = module, setup
        self._unbuilt = Snapshot(module)
        self._changes_weights = self.keeps_inputs = self._has_run = self._moved = False
        self._build()

    def run(self, call: Call) -> Any:
        """From the state that the last `keep` saved."""
        self.rewind()
        inputs = private_copy(call.args)
        returned = self._forward(inputs, call.shared_seed)
        if not self._has_run:
            self._has_run = True
            self.keeps_inputs = any(map(Snapshot(self._module, self._model).holds, tensors(inputs)))
            if str(self.weights()) != str(self.first_weights):  # as text, in which NaN equals itself
                del returned, inputs
                self._changes_weights = True
                self._build()
                return self.run(call)
        return map_tensors(returned, lambda each: each.clone() if self._state.holds(each) else each)

    def _forward(self, inputs: Any, seed: int) -> Any:
        self._moved = True
        with seeded(seed), torch.no_grad():
            return plain(self._model(*inputs))

    def twin(self) -> Callable[[Call], Any]:
        """Runs the model in float64, from a state of its own: at first the built one, then what each call left."""
        wide, state = Widened(getattr(torch, self._setup["dtype"])), self._first_state

        def step(call: Call) -> Any:
            nonlocal state
            state.restore()
            inputs = private_copy(call.args)
            with wide:
                returned = self._forward(inputs, call.shared_seed)
            state = self._snapshot()
            return map_tensors(returned, torch.clone)

        return step

    def start_over(self) -> None:
        self._state, self._moved = self._first_state, True

    def rewind(self) -> None:
        if self._moved:
            self._state.restore()
            self._moved = False

    def keep(self) -> None:
        """What the last `run` did to the model stays."""
        self._state, self._moved = self._snapshot(), False

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._module, self._model, parameters=self._changes_weights)

    def weights(self) -> list[tuple[str, int, float]]:
        return weight_sums(self._model)

    def weight_bytes(self) -> int:
        return sum(each.numel() * each.element_size() for each in (*self._model.parameters(), *self._model.buffers()))

    def builds_alike(self) -> bool:
        """Whether the same seed gives the same weights again."""
        now = Snapshot(self._module)
        self._unbuilt.restore()
        try:
            return str(weight_sums(build(self._module.Model, self._module, self._setup))) == str(self.first_weights)
        finally:
            now.restore()

    def _build(self) -> None:
        self._unbuilt.restore()
        self._model = build(self._module.Model, self._module, self._setup)
        self.first_weights = self.weights()
        self.keep()
        self._first_state: Snapshot = self._state
