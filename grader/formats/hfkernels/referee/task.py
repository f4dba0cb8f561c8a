"""A Hugging Face benchmark in the referee: `setup_X` and `verify_X` run here, and `benchmark_X` in the sandbox."""

from dataclasses import dataclass
from typing import Any, NoReturn

import torch

from grader.core.problem import Case, Problem
from grader.errors import ProblemError
from grader.formats.hfkernels.describe import ATOL, MODULE, PACKAGE, RTOL
from grader.formats.hfkernels.referee.reach import reachable_names
from grader.referee.compare import Rule
from grader.referee.hosting.modules import HostedModules
from grader.referee.hosting.values import compare_returned, plain, private_copy
from grader.referee.outcome import Outcome
from grader.referee.seeds import Seed
from grader.referee.task import Answer, Call, Doing, Task, unwatched

_RULE = Rule(match="tolerance", atol=ATOL, rtol=RTOL)


class _NoKernel:
    def __getattr__(self, name: str) -> NoReturn:
        raise ProblemError(
            f"The benchmark uses self.kernel.{name} outside benchmark_X. Its setup and verify methods run in the "
            "referee, which never loads a submission."
        )


@dataclass(frozen=True)
class _Workload:
    cls: type
    name: str
    reachable: set[str] | None


class HfKernelsTask(Task):
    def __init__(self, problem: Problem, device: torch.device, doing: Doing = unwatched) -> None:
        super().__init__(problem, device, doing)
        self.has_checker = False
        origins = problem.settings["origins"]
        sources = {name.removeprefix(f"{PACKAGE}/"): text for name, text in problem.support.items()}
        self._modules = HostedModules(sources, origins, device)
        module, base = self._modules.load(MODULE), self._modules.load("kernels.benchmark").Benchmark
        classes = {
            name: value
            for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, base) and value.__module__ == MODULE
        }
        self._workloads = {
            (owner, name): _Workload(cls, name, reachable_names(cls, f"benchmark_{name}", set(origins.values())))
            for owner, cls in classes.items()
            for name in (each.removeprefix("benchmark_") for each in dir(cls) if each.startswith("benchmark_"))
            if callable(getattr(cls, f"benchmark_{name}")) and hasattr(cls, f"verify_{name}")
        }
        if not self._workloads:
            raise ProblemError(f"{problem.path} has no Benchmark subclass with both a benchmark_X and its verify_X.")
        self._parts: dict[str, list[str]] = {}

    def cases(self) -> tuple[Case, ...]:
        several = len({owner for owner, _ in self._workloads}) > 1
        return tuple(
            Case(name=f"{owner}.{name}" if several else name, params={"class": owner, "workload": name})
            for owner, name in self._workloads
        )

    def draw(self, case: Case, seed: Seed) -> Call:
        workload = self._workloads[case.params["class"], case.params["workload"]]
        with self._modules.drawing(seed) as blanks:
            instance = self._instance(workload, {})
            getattr(instance, f"setup_{workload.name}", instance.setup)()
        state = {name: value for name, value in vars(instance).items() if name not in ("kernel", "device")}
        if case.name not in self._parts:
            self._parts[case.name] = self._find_parts(workload, state)
        parts = self._parts[case.name]
        handed = state if workload.reachable is None else {"out", *parts, *workload.reachable}
        attributes = {name: value for name, value in state.items() if name in handed}
        where = {"package": PACKAGE, "module": MODULE, "device": self.device.type}
        return Call(
            args=(attributes,),
            outputs={name: state[name] for name in parts},
            returns=True,
            buffers=blanks.among(attributes),
            setup={**where, **case.params, "returns_out": not parts},
            private=(workload, state),
        )

    def reference(self, call: Call) -> Answer:
        return Answer(private_copy(call.outputs), self._verify(*call.private)[0])

    def judge(self, call: Call, answer: Answer, expected: Answer) -> Outcome:
        return compare_returned("self.out", self.compared(call, answer)["self.out"], expected.returned, _RULE)

    def compared(self, call: Call, answer: Answer) -> dict[str, Any]:
        workload, state = call.private
        is_in_parts = answer.returned is None and answer.outputs
        return {"self.out": self._verify(workload, state | answer.outputs)[1] if is_in_parts else answer.returned}

    def rule(self, call: Call) -> Rule:
        return _RULE

    def _instance(self, workload: _Workload, state: dict[str, Any]) -> Any:
        instance = workload.cls()
        vars(instance).update(state, kernel=_NoKernel(), device=self.device.type)
        return instance

    def _verify(self, workload: _Workload, state: dict[str, Any]) -> tuple[Any, Any]:
        """What `verify_X` returns on a copy of `state`, and what it assigns to `self.out`, if anything."""
        with self._modules.running():
            instance = self._instance(workload, _copy(state))
            before = instance.out
            expected = getattr(instance, f"verify_{workload.name}")()
        return plain(expected), None if instance.out is before else plain(instance.out)

    def _find_parts(self, workload: _Workload, state: dict[str, Any]) -> list[str]:
        """Some `verify_X` assemble `self.out` from tensors that the kernel wrote in place. These are their names."""
        if self._verify(workload, state)[1] is None:
            return []

        def matters(name: str) -> bool:
            zeros, ones = (state | {name: torch.full_like(state[name], value)} for value in (0, 1))
            outs = (self._verify(workload, each)[1] for each in (zeros, ones))
            return compare_returned("self.out", next(outs), next(outs), Rule(match="bitwise")).fault is not None

        parts = [name for name, value in state.items() if isinstance(value, torch.Tensor) and matters(name)]
        if not parts:
            raise ProblemError(f"verify_{workload.name} replaces self.out with something that the kernel never wrote.")
        return parts


def _copy(state: dict[str, Any]) -> dict[str, Any]:
    """Attributes that are not plain data, such as a reference module, are shared and not copied."""
    data = {name: value for name, value in state.items() if isinstance(value, torch.Tensor | list | tuple | dict)}
    return {**state, **private_copy(data)}
