"""Everything that must be over before a submission runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from grader.core.result import Progress
from grader.host.gpus import Gpu
from grader.referee.gpu_memory import GpuMemory
from grader.referee.link import Link
from grader.referee.neighbours import Neighbours
from grader.referee.rehearsal import Needs, choose_cases, rehearse
from grader.referee.room import Footprint, Plan, plan
from grader.referee.rounds import Rounds
from grader.referee.task import Task
from grader.referee.timing.arithmetic import Calibration
from grader.referee.timing.calibration import calibrate
from grader.referee.timing.cpu_rig import CpuRig
from grader.referee.timing.cuda_rig import CudaRig
from grader.referee.timing.rig import Rig
from grader.referee.watch import Watch
from grader.wire import orders
from grader.wire.protocol import Assignment


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a referee has from the start of a grading."""

    assignment: Assignment
    timed: bool
    """Whether the referee's clock runs."""
    gpu: Gpu | None
    neighbours: Neighbours | None
    player: Link
    spare: Link | None
    """A second player, for the calibration after the submission is dead."""
    watch: Watch
    report: Callable[[Progress], None]

    @property
    def rivals(self) -> Neighbours | None:
        """Other programs on the GPU matter only to a grading that is timed."""
        return self.neighbours if self.timed else None


def start_devices(setting: Setting) -> Rig:
    """The players start while the referee makes its rig. `prepare` waits for them."""
    if setting.rivals:
        setting.rivals.require_idle()
    for player in filter(None, (setting.player, setting.spare)):
        player.order(orders.Start(on_gpu=setting.gpu is not None, spare=player is setting.spare))
    if not setting.gpu:
        return CpuRig(torch.device("cpu"))
    options = setting.assignment.options
    warm = options.warm_cache or setting.assignment.problem.cache == "warm"
    return CudaRig(torch.device("cuda", 0), "warm" if warm else "cold" if options.discard else "dirty")


class Prepared:
    """The problem, loaded and rehearsed, with an arena that the player has mapped."""

    def __init__(self, setting: Setting, rig: Rig, load_task: Callable[[], Task]) -> None:
        self._setting, self._options, self.rig = setting, setting.assignment.options, rig
        self.memory = GpuMemory(rig)
        self._task = load_task()
        self._task.doing = setting.watch.doing
        self.cases, self.all_cases = choose_cases(self._task, setting.watch, self._options)
        self._needs: list[Needs] = []
        """For the first few of `cases`."""
        self.heap_bytes = 0
        self.calibration: Calibration | None = None
        """None unless the grading is timed."""
        with self.blaming_memory():
            self._open(self._plan_for_all())
        for player in filter(None, (setting.player, setting.spare)):
            player.expect("idle")
        attach(setting.player, rig, self.heap_bytes)
        if setting.rivals:
            setting.rivals.recognise_own()
        if setting.timed:
            setting.report(Progress(stage="calibrating", total=len(self.cases)))
            self.calibration = calibrate(rig, setting.player, rig.rules.first_batches)
        self.memory.set_player_bytes(0)

    def rounds(self, index: int) -> Rounds:
        """For one of `cases`. They are asked for in order."""
        player, watch = self._setting.player, self._setting.watch
        return Rounds(self._task, self._needs[index], self.rig, player, watch, self.heap_bytes, self._options.seed)

    def blaming_memory(self) -> AbstractContextManager[None]:
        return self.memory.blaming(self._footprints)

    def _footprints(self) -> list[Footprint]:
        return [each.footprint for each in self._needs]

    def _rehearse_next(self) -> None:
        case = self.cases[len(self._needs)]
        self._needs.append(rehearse(self._task, self._setting.watch, self.memory, case, self._options))

    def _plan_for_all(self) -> Plan:
        while len(self._needs) < len(self.cases):
            self._rehearse_next()
        return plan(self._footprints(), self.memory.release(), self.memory.allocated())

    def _open(self, planned: Plan) -> None:
        self.rig.open_arena(planned.arena)
        self.memory.reserve(planned.reserve)
        self.heap_bytes, self.memory.cramped = planned.heap, planned.cramped


def attach(player: Link, rig: Rig, heap_bytes: int) -> None:
    player.order(orders.Attach(size=rig.arena.size, heap_bytes=heap_bytes), fd=rig.arena.fd)
    player.expect("idle")
