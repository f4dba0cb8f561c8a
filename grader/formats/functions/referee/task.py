"""A generator and a reference, in the referee."""

import pkgutil
import sys
from typing import Any

import torch

from grader.arena import tree
from grader.arena.gradients import differentiable, with_gradients
from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.referee.compare import Rule
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import compare_returned, plain, private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, unwatched

_TOLERANCE, _NARROW_TOLERANCE = 1e-4, 1e-2


class FunctionsTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self.has_checker = False
        sys.path[:] = dict.fromkeys([*problem.settings["folders"], *sys.path])
        sys.dont_write_bytecode = True
        self._modules = HostedModules({}, {}, device)
        self._generate, self._reference = (self._load(problem.settings[role]) for role in ("generate", "reference"))

    def _load(self, name: str) -> Any:
        self._modules.load(name.partition(":")[0])
        return pkgutil.resolve_name(name)

    def draw(self, case: Case, seed: Seed) -> Call:
        size = _with_tuples(case.params["size"])
        with self._modules.drawing(seed), self.device:
            drawn = self._generate(**size) if isinstance(size, dict) else self._generate(size)
        if not isinstance(drawn, torch.Tensor | tuple | list):
            raise ProblemError(f"The generator must return a tensor or a tuple of arguments, not {drawn!r:.60}.")
        given = (drawn,) if isinstance(drawn, torch.Tensor) else tuple(drawn)
        wanted = [each.requires_grad for each in tree.tensors(given)]
        args = tree.map_tensors(given, lambda each: each.detach().to(self.device))
        narrow = any(each.is_floating_point() and each.itemsize < 4 for each in tree.tensors(args))
        usual = _NARROW_TOLERANCE if narrow else _TOLERANCE
        atol, rtol = (usual if (each := self.problem.settings[key]) is None else each for key in ("atol", "rtol"))
        rule = Rule(match="tolerance", atol=atol, rtol=rtol)
        if not any(wanted):
            return Call(args=args, returns=True, private=rule)
        with self._modules.running(), torch.no_grad():
            outputs = differentiable(self._reference(*private_copy(args)))
        rng = seed.generator(self.device, "gradients")
        upstream = [torch.randn(each.shape, dtype=each.dtype, device=self.device, generator=rng) for each in outputs]
        return Call(args=(args, upstream), returns=True, setup={"wanted": wanted}, private=rule)

    def reference(self, call: Call) -> Answer:
        args = private_copy(call.args)
        with self._modules.running():
            made = with_gradients(self._reference, *args, **call.setup) if call.setup else self._reference(*args)
        return Answer(returned=plain(made))

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return compare_returned("result" if call.setup else "output", answer.returned, expected.returned, call.private)

    def rule(self, call: Call) -> Rule:
        rule: Rule = call.private
        return rule


def _with_tuples(value: Any) -> Any:
    """JSON has made lists of them."""
    if isinstance(value, dict):
        return {key: _with_tuples(each) for key, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
