"""Everything that must be over before a submission runs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from grader.core.problem import Case
from grader.core.result import Progress
from grader.host.gpus import Gpu
from grader.referee.link import Link
from grader.referee.neighbours import Neighbours
from grader.referee.rehearsal import Needs, arena_bytes, choose_cases, rehearse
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


@dataclass(frozen=True, kw_only=True)
class Prepared:
    rig: Rig
    task: Task
    cases: tuple[tuple[Case, Needs], ...]
    """Those to run, each with what its rehearsal showed."""
    all_cases: int
    """How many the problem has."""
    heap_bytes: int
    calibration: Calibration | None
    """None unless the grading is timed."""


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


def prepare(setting: Setting, rig: Rig, load_task: Callable[[], Task]) -> Prepared:
    if setting.gpu:
        torch.cuda.reset_peak_memory_stats()
    task = load_task()
    cases, all_cases = choose_cases(task, setting.watch, setting.assignment.options)
    needs = [rehearse(task, setting.watch, case) for case in cases]
    size, heap_bytes = arena_bytes(needs)
    rig.open_arena(size)
    rig.reserve()
    for player in filter(None, (setting.player, setting.spare)):
        player.expect("idle")
    attach(setting.player, rig, heap_bytes)
    if setting.rivals:
        setting.rivals.recognise_own()
    calibration = None
    if setting.timed:
        setting.report(Progress(stage="calibrating", total=len(cases)))
        calibration = calibrate(rig, setting.player, rig.rules.first_batches)
    return Prepared(
        rig=rig,
        task=task,
        cases=tuple(zip(cases, needs, strict=True)),
        all_cases=all_cases,
        heap_bytes=heap_bytes,
        calibration=calibration,
    )


def attach(player: Link, rig: Rig, heap_bytes: int) -> None:
    player.order(orders.Attach(size=rig.arena.size, heap_bytes=heap_bytes), fd=rig.arena.fd)
    player.expect("idle")
