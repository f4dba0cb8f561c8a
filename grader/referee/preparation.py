"""What lives as long as a referee: its device's rig, the problem's code, and what the rehearsals showed."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import torch

from grader.core.options import Method
from grader.core.problem import Case, Problem
from grader.core.result import Ceilings, Progress
from grader.host.gpus import Gpu
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.rehearsal import choose_cases
from grader.referee.schedule import Schedule
from grader.referee.task import Doing, Task, unwatched
from grader.referee.timing.cpu_rig import CpuRig
from grader.referee.timing.cuda_rig import CudaRig
from grader.referee.timing.rig import Rig
from grader.referee.timing.rules import CPU_RULES, GPU_RULES
from grader.referee.watch import Watch
from grader.wire.protocol import CardFacts, Grading


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """Everything that must be ready before any submission runs."""

    rig: Rig
    ceilings: Ceilings | None
    memory: GpuMemory
    schedule: Schedule
    cases: tuple[Case, ...]
    """Those to run, in order."""
    all_cases: int
    """How many the problem has."""


class Referee:
    """For one problem and one method. It prepares while its first players start."""

    def __init__(self, assignment: Grading, watch: Watch, report: Callable[[Progress], None]) -> None:
        self.problem, self.method, self.report = assignment.problem, assignment.method, report
        self.gpu = Gpu(assignment.gpu) if assignment.gpu else None
        self._card, self._watch = assignment.card, watch
        self._preparation: Preparation | None = None

    def preparation(self, *, beside_a_desktop: bool) -> Preparation:
        self._preparation = self._preparation or self._prepare(self._rig(beside_a_desktop))
        return self._preparation

    def card_facts(self) -> CardFacts | None:
        return self._preparation.rig.card_facts() if self._preparation else None

    def _rig(self, beside_a_desktop: bool) -> Rig:
        if not self.gpu:
            return CpuRig(CPU_RULES.under(self.method))
        rules = GPU_RULES.under(self.method)
        rules = rules.beside_a_desktop() if beside_a_desktop else rules
        return CudaRig(rules, _cache(self.problem, self.method), self._card, timed=self.method.is_timed)

    def _prepare(self, rig: Rig) -> Preparation:
        problem, method, watch = self.problem, self.method, self._watch
        ceilings = None if method.mode == "test" else rig.ceilings(problem.flops_type)
        task, memory = load_task(problem, on_gpu=bool(self.gpu), watch=watch, doing=watch.doing), GpuMemory(rig.device)
        cases, all_cases = choose_cases(task, watch, method)
        schedule = Schedule(task, cases, rig, memory, watch, method)
        with schedule.blaming_memory():
            schedule.open_first_arena()
        return Preparation(
            rig=rig, ceilings=ceilings, memory=memory, schedule=schedule, cases=tuple(cases), all_cases=all_cases
        )


def _cache(problem: Problem, method: Method) -> str:
    return "warm" if method.warm_cache or problem.cache == "warm" else "cold" if method.discard else "dirty"


def load_task(problem: Problem, *, on_gpu: bool, watch: Watch, doing: Doing = unwatched) -> Task:
    with watch.doing("loading the problem"):
        task: Task = pkgutil.resolve_name(problem.task)(problem, torch.device("cuda:0" if on_gpu else "cpu"), doing)
    return task
