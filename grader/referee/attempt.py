"""What lives as long as one submission's sandbox: its players, and the clock's calibration in their context."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from grader.core.result import Progress
from grader.referee.link import Link
from grader.referee.neighbours import Neighbours
from grader.referee.preparation import Preparation, Referee
from grader.referee.timing.arithmetic import Calibration
from grader.referee.timing.calibration import calibrate, calibrate_waking
from grader.referee.timing.waking import Waking
from grader.wire import orders
from grader.wire.protocol import Seat


@dataclass(frozen=True, kw_only=True)
class Footing:
    """What an attempt stands on once it is ready to load the submission. The last two are None unless it is timed."""

    preparation: Preparation
    calibration: Calibration | None = None
    waking: Waking | None = None


@dataclass(frozen=True, kw_only=True)
class Attempt:
    seat: Seat
    player: Link
    spare: Link | None
    """A second player, for the calibration after the submission is dead. A grading with less precision has none."""
    neighbours: Neighbours | None
    rivals: Neighbours | None
    """Other programs on the GPU matter only to a grading that is timed."""

    @classmethod
    def of(cls, referee: Referee, seat: Seat, player: Link, spare: Link | None = None) -> Self:
        neighbours = Neighbours(referee.gpu) if referee.gpu and not seat.in_company else None
        rivals = neighbours if referee.method.is_timed else None
        return cls(seat=seat, player=player, spare=spare, neighbours=neighbours, rivals=rivals)

    def get_ready(self, referee: Referee) -> Footing:
        players = list(filter(None, (self.player, self.spare)))
        if self.rivals:
            self.rivals.require_idle()
        desktop = bool(self.neighbours and self.neighbours.desktop)
        prepare = partial(referee.preparation, self.seat, beside_a_desktop=desktop)
        prepared = prepare() if referee.may_outgrow(self.seat) else None
        for player in players:
            player.channel.stays_awake = referee.gpu is not None
            player.order(orders.Start(on_gpu=referee.gpu is not None, spare=player is self.spare))
        preparation = prepared or prepare()
        for player in players:
            player.expect("idle")
        preparation.schedule.attach(self.player)
        if self.rivals:
            self.rivals.recognise_own()
        footing, rig = Footing(preparation=preparation), preparation.rig
        if referee.method.is_timed:
            with referee.alone(self.seat):
                referee.report(Progress(stage="calibrating", total=len(preparation.cases)))
                calibration = calibrate(rig, self.player, rig.rules.first_batches)
                waking = calibrate_waking(rig, self.player)
            footing = Footing(preparation=preparation, calibration=calibration, waking=waking)
        preparation.memory.set_player_bytes(0)
        return footing
