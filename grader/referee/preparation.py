"""What lives as long as a referee: its device's rig, the problem's code, and what the rehearsals showed."""

import contextlib
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch

from grader.arena import cuda
from grader.core.options import Method
from grader.core.problem import Case, Problem
from grader.core.result import Ceilings, Progress, Verdict
from grader.host.gpus import Gpu
from grader.referee import steps
from grader.referee.memory import gpu_memory, room
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.rehearsal import choose_cases
from grader.referee.schedule import Schedule
from grader.referee.task import Doing, Task, unwatched
from grader.referee.timing.cpu_rig import CpuRig
from grader.referee.timing.cuda_rig import FEWEST_QUEUES, CudaRig
from grader.referee.timing.rig import Rig
from grader.referee.timing.rules import CPU_RULES, GPU_RULES
from grader.referee.watch import Watch
from grader.wire.channel import Channel
from grader.wire.protocol import Claims, Grading, Judged, Judgement, Measured, Seat, Stepped, WantsRoom

_HARMLESS = (Verdict.ACCEPTED, Verdict.WRONG_ANSWER, Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR)
"""After any other, the referee is not kept."""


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
    """For one problem and one method, and any number of attempts. It prepares while the first one's players start."""

    def __init__(self, assignment: Grading, watch: Watch, clerk: Channel) -> None:
        self.problem, self.method = assignment.problem, assignment.method
        self.gpu = Gpu(assignment.gpu) if assignment.gpu else None
        self._assignment, self._watch, self._clerk = assignment, watch, clerk
        self._preparation: Preparation | None = None
        self._allowance: int | None = None

    def report(self, step: Progress) -> None:
        self._clerk.send(Stepped(step))

    @contextlib.contextmanager
    def alone(self, seat: Seat) -> Iterator[None]:
        """Nothing else of the clerk's runs on the device meanwhile, if anything is to be timed."""
        if not (seat.in_company and self.method.is_timed):
            yield
            return
        self._clerk.send(Claims(device=True))
        self._clerk.receive()
        try:
            yield
        finally:
            self._clerk.send(Claims(device=False))

    def may_outgrow(self, seat: Seat) -> bool:
        """Its part of a shared GPU. It would start again, so other contexts wait: the driver makes one at a time."""
        return bool(seat.allowance and not self._preparation)

    def preparation(self, seat: Seat, *, beside_a_desktop: bool) -> Preparation:
        rig = self._preparation.rig if self._preparation else self._rig(seat, beside_a_desktop)
        if self.gpu and seat.in_company:
            if not self._preparation:
                gpu_memory.on_running_out(self._ask_for_room)
            self._allowance = seat.allowance
            gpu_memory.allow(seat.allowance and seat.allowance - room.CONTEXTS)
        if self._preparation:
            self._preparation.schedule.start_over()
        self._preparation = self._preparation or self._prepare(rig, seat)
        return self._preparation

    def account_of(self, judgement: Judgement) -> Judged:
        if not (ready := self._preparation):
            return Judged(judgement)
        is_sound = judgement.verdict in _HARMLESS and not ready.rig.is_in_a_round and steps.device_works()
        can_go_on = is_sound and ready.schedule.can_start_over
        return Judged(judgement, needs_bytes=ready.schedule.needs_bytes, can_go_on=can_go_on)

    def _ask_for_room(self) -> None:
        """At once, since cuDNN would choose another algorithm, and the strict checks would fall back on the CPU."""
        if self._allowance:
            self._clerk.send(WantsRoom(None))
            self._clerk.receive()  # the clerk ends this process

    def _rig(self, seat: Seat, beside_a_desktop: bool) -> Rig:
        if not self.gpu:
            return CpuRig(CPU_RULES.under(self.method))
        if seat.allowance:
            cuda.limit_queues(FEWEST_QUEUES)
        rules, cache = GPU_RULES.under(self.method), _cache(self.problem, self.method)
        rules = rules.beside_a_desktop() if beside_a_desktop else rules
        return CudaRig(rules, cache, self._assignment.card, alone=partial(self.alone, seat))

    def _prepare(self, rig: Rig, seat: Seat) -> Preparation:
        problem, method, watch = self.problem, self.method, self._watch
        ceilings = None if method.mode == "test" else rig.ceilings(problem.flops_type)
        self._clerk.send(Measured(rig.card_facts()))
        if method.is_timed and not self.may_outgrow(seat):  # the arena is planned for what they leave
            rig.make_stop_contexts()
        task, memory = load_task(problem, on_gpu=bool(self.gpu), watch=watch, doing=watch.doing), GpuMemory(rig.device)
        cases, all_cases = choose_cases(task, watch, method)
        schedule = Schedule(task, cases, rig, memory, watch, method)
        with schedule.blaming_memory():
            schedule.open_first_arena(seat.allowance, rehearses_all=self._assignment.rehearses_all)
        if method.is_timed and self.may_outgrow(seat):
            rig.make_stop_contexts()
        return Preparation(
            rig=rig, ceilings=ceilings, memory=memory, schedule=schedule, cases=tuple(cases), all_cases=all_cases
        )


def _cache(problem: Problem, method: Method) -> str:
    return "warm" if method.warm_cache or problem.cache == "warm" else "cold" if method.discard else "dirty"


def load_task(problem: Problem, *, on_gpu: bool, watch: Watch, doing: Doing = unwatched) -> Task:
    with watch.doing("loading the problem"):
        task: Task = pkgutil.resolve_name(problem.task)(problem, torch.device("cuda:0" if on_gpu else "cpu"), doing)
    return task
