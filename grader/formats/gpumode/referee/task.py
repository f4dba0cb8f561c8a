"""A GPU MODE problem in the referee: its generator, its reference and its own checker."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from grader.arena.randomness import derive, seeded
from grader.arena.tree import encode, leaves, tensors
from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.referee.compare import Rule
from grader.referee.hosting.imports import ImportingTask
from grader.referee.hosting.samples import large_samples_on
from grader.referee.hosting.seeding import replaced
from grader.referee.hosting.values import compare_returned, plain, private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, ReferenceFault, unwatched


class GpuModeTask(ImportingTask):
    MODULE = "reference"

    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self._sizes: dict[str, list[int]] = {}
        self._samples_on_device = device.type != "cpu"

    def draw(self, case: Case, seed: Seed) -> Call:
        if self._samples_on_device:
            try:
                with large_samples_on(self.device):
                    return self._generate(case, seed)
            except (RuntimeError, TypeError):  # the generator may need its sample on the CPU
                self._samples_on_device = False
        with seeded(seed.call):
            return self._generate(case, seed)

    def reference(self, call: Call) -> Answer:
        with self._modules.running():
            returned = plain(self._module.ref_kernel(private_copy(call.args[0])))
        self._sizes.setdefault(_form(call), _sizes(returned))
        return Answer(returned=returned)

    def expect(self, call: Call) -> None:
        """A checker runs the reference itself, under flags of its own choice. `judge` makes that run a step."""

    def judge(self, call: Call, answer: Answer, expected: None) -> Outcome:
        if _form(call) not in self._sizes:
            self.reference(call)
        data = private_copy(call.args[0])  # the reference writes into it
        with self._modules.running(), self._watching_the_reference(call, data) as seen:
            fault = _complaint(self._module.check_implementation(data, answer.returned))
        if fault:
            exact = compare_returned("output", answer.returned, seen[0], Rule("value")) if seen else Outcome()
            return Outcome(fault, max_error=exact.max_error)
        got, wanted = _sizes(answer.returned), self._sizes[_form(call)]
        if got != wanted:  # some checkers broadcast or zip, and so find no fault in an empty answer
            return Outcome(f"The answer has tensors of {got[:8]} elements, but the reference's have {wanted[:8]}.")
        return Outcome()

    def compared(self, call: Call, answer: Answer) -> dict[str, Any]:
        found = _in_order(answer.returned)
        return {"output": found[0] if len(found) == 1 else found}

    def _generate(self, case: Case, seed: Seed) -> Call:
        params = dict(case.params)
        if "seed" in params and not self.problem.settings["keeps_seed"]:
            params["seed"] = derive(seed.call, "argument") >> 32
        with self._modules.drawing(seed) as blanks:
            data = self._module.generate_input(**params)
        return Call(args=(data,), returns=True, buffers=blanks.among(data), private=case.name)

    @contextlib.contextmanager
    def _watching_the_reference(self, call: Call, data: Any) -> Iterator[list[Any]]:
        """If the checker runs the reference on `data`, a failure there is the problem's. Collects its answers."""
        original, seen = self._module.ref_kernel, []

        def watched(*args: Any, **kwargs: Any) -> Any:
            if not (args and args[0] is data):
                return original(*args, **kwargs)
            if self.device.type == "cuda":
                torch.cuda.synchronize()  # what the checker has done with the output so far is not the reference's
            try:
                with self.doing(f"the reference, in case {call.private},"), seeded(call.shared_seed):
                    returned = original(*args, **kwargs)
            except ProblemError as error:
                raise ReferenceFault(str(error)) from None
            seen.append(plain(returned))
            if _sizes(returned) != self._sizes[_form(call)]:
                raise ReferenceFault(
                    f"In case {call.private}, the shape of what the reference returns changes from call to call."
                )
            return returned

        # Most checkers come from make_match_reference, which keeps the reference in a closure.
        cells = getattr(self._module.check_implementation, "__closure__", None) or ()
        holders = [(cell, "cell_contents") for cell in cells if cell.cell_contents is original]
        with replaced([(owner, name, watched) for owner, name in [(self._module, "ref_kernel"), *holders]]):
            yield seen


def _form(call: Call) -> str:
    """The case, and the inputs' shapes and scalars, which the sizes of the answer may follow."""
    return repr((call.private, encode(call.args, lambda tensor: tensor.shape)))


def _in_order(returned: Any) -> list[Any]:
    """Its tensors and numbers. A dict's in the order of its keys, whichever order they were added in."""
    if isinstance(returned, dict):
        returned = [returned[key] for key in sorted(returned, key=repr)]
    if isinstance(returned, list | tuple):
        return [leaf for each in returned for leaf in _in_order(each)]
    return leaves(returned)


def _sizes(returned: Any) -> list[int]:
    return [tensor.numel() for tensor in tensors(_in_order(returned))]


def _complaint(outcome: Any) -> str | None:
    match outcome:
        case str():
            return outcome or None
        case (passed, message) if not isinstance(passed, str):
            return None if passed else str(message) or "The problem's checker refused the answer."
    raise ProblemError(f"check_implementation must return (passed, message) or a string, not {type(outcome).__name__}.")
