"""Everything that must be over before a submission runs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from grader.core.problem import Case
from grader.core.result import Progress
from grader.host.gpus import Gpu
from grader.referee.link import Link
from grader.referee.memory.gpu_memory import GpuMemory
from grader.referee.neighbours import Neighbours
from grader.referee.rehearsal import choose_cases
from grader.referee.schedule import Schedule
from grader.referee.task import Task
from grader.referee.timing.arithmetic import Calibration
from grader.referee.timing.calibration import calibrate, calibrate_waking
from grader.referee.timing.cpu_rig import CpuRig
from grader.referee.timing.cuda_rig import CudaRig
from grader.referee.timing.rig import Rig
from grader.referee.timing.rules import GPU_RULES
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
    """A second player, for the calibration after the submission is dead. A grading with less precision has none."""
    watch: Watch
    report: Callable[[Progress], None]

    @property
    def rivals(self) -> Neighbours | None:
        """Other programs on the GPU matter only to a grading that is timed."""
        return self.neighbours if self.timed else None


@dataclass(frozen=True, kw_only=True)
class Prepared:
    rig: Rig
    memory: GpuMemory
    schedule: Schedule
    cases: tuple[Case, ...]
    """Those to run, in order."""
    all_cases: int
    """How many the problem has."""
    calibration: Calibration | None
    """None unless the grading is timed."""


def start_devices(setting: Setting) -> Rig:
    """The players start while the referee makes its rig. `prepare` waits for them."""
    if setting.rivals:
        setting.rivals.require_idle()
    for player in filter(None, (setting.player, setting.spare)):
        player.channel.stays_awake = setting.gpu is not None
        player.order(orders.Start(on_gpu=setting.gpu is not None, spare=player is setting.spare))
    if not setting.gpu:
        return CpuRig(torch.device("cpu"))
    options = setting.assignment.options
    warm = options.warm_cache or setting.assignment.problem.cache == "warm"
    cache = "warm" if warm else "cold" if options.discard else "dirty"
    return CudaRig(torch.device("cuda", 0), cache, GPU_RULES.under(options).stop_contexts if setting.timed else 0)


def prepare(setting: Setting, rig: Rig, load_task: Callable[[], Task]) -> Prepared:
    task, memory = load_task(), GpuMemory(rig)
    task.doing = setting.watch.doing
    options = setting.assignment.options
    cases, all_cases = choose_cases(task, setting.watch, options)
    schedule = Schedule(task, cases, rig, memory, setting.player, setting.watch, options, timed=setting.timed)
    with schedule.blaming_memory():
        schedule.open_first_arena()
    for player in filter(None, (setting.player, setting.spare)):
        player.expect("idle")
    schedule.attach(setting.player)
    if setting.rivals:
        setting.rivals.recognise_own()
    calibration = None
    if setting.timed:
        setting.report(Progress(stage="calibrating", total=len(cases)))
        calibration = calibrate(rig, setting.player, rig.rules.first_batches)
        rig.waking = calibrate_waking(rig, setting.player)
    memory.set_player_bytes(0)
    return Prepared(
        rig=rig, memory=memory, schedule=schedule, cases=tuple(cases), all_cases=all_cases, calibration=calibration
    )
