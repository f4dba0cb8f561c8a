"""What lives as long as a device: what is known of it, and whose turn it is. The CPU counts as one."""

import contextlib
import dataclasses
from collections.abc import Iterator

from grader.clerk.launch import Launcher
from grader.clerk.players import PlayerProcess
from grader.clerk.supervise import RefereeProcess, Tick
from grader.core.result import Progress, Verdict
from grader.host import devices
from grader.host.gpus import Gpu
from grader.wire.protocol import Assignment, CardFacts, Ending, Grading, Inspecting, Judged, Judgement, Seat


class Card:
    def __init__(self, gpu: Gpu | None, launcher: Launcher) -> None:
        self.gpu, self.launcher = gpu, launcher
        self.facts: CardFacts | None = None

    def inspect(self, assignment: Inspecting, tick: Tick) -> Ending:
        with self._turn(tick), contextlib.closing(RefereeProcess(self.launcher, assignment)) as referee:
            return referee.follow(tick)

    def grade(self, assignment: Grading, seat: Seat, files: tuple[int, int], tick: Tick) -> Ending:
        method = assignment.method
        with self._turn(tick):
            spare = method.is_timed and method.precision is None  # its GPU context would be an eighth of a batch's time
            ending = run_seated(self.launcher, assignment, seat, files, tick, spare=spare)
            if not (isinstance(ending, Judged) and self.gpu and method.is_timed):
                return ending
            if ending.judgement.verdict is Verdict.ACCEPTED and not ending.judgement.host.other_gpu_processes:
                self.facts = ending.card
            return Judged(excuse_for_unseen_user(ending.judgement, self.gpu))

    @contextlib.contextmanager
    def _turn(self, tick: Tick) -> Iterator[None]:
        tick(Progress(stage="starting"))
        self.launcher.start()
        with devices.turn_on(self.gpu.node if self.gpu else None, lambda: tick(Progress(stage="waiting"))):
            yield


def run_seated(
    launcher: Launcher, assignment: Assignment, seat: Seat, files: tuple[int, int], tick: Tick, *, spare: bool = False
) -> Ending:
    """One referee and its players, of which nothing is left afterwards."""
    with contextlib.ExitStack() as stack:
        players = [
            stack.enter_context(contextlib.closing(PlayerProcess(launcher, seat.policy, fds)))
            for fds in ([files, ()] if spare else [files])
        ]
        referee = stack.enter_context(contextlib.closing(RefereeProcess(launcher, assignment)))
        for player in players:  # so that they die alongside the referee
            stack.callback(player.dismiss)
        return referee.follow(tick, seat, players)


def excuse_for_unseen_user(judgement: Judgement, gpu: Gpu) -> Judgement:
    """A program that started in another container can cause these verdicts, and the referee cannot see it.

    Every process of the grading is gone by now, so what still holds the card cannot be the submission.
    """
    doubtful = judgement.verdict in (Verdict.RULE_VIOLATION, Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT)
    if not doubtful or judgement.host.other_gpu_processes or not gpu.has_unseen_user():
        return judgement
    return dataclasses.replace(
        judgement,
        verdict=Verdict.GRADER_ERROR,
        message="Another program is using the GPU (it started in another container). Stop it and grade again.",
        cases=tuple(case for case in judgement.cases if case.verdict is Verdict.ACCEPTED),
        complete=False,
        replay_seed=None,
        host=dataclasses.replace(judgement.host, other_gpu_processes=1),
    )
