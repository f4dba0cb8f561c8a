"""What the clerk believes of a referee whose problem's code may speak in its name. Pure.

Such a referee decides its own problem's verdicts and times, as that problem's checker could anyway. It decides nothing
that lasts beyond them, and cannot keep the clerk going round.
"""

import dataclasses
import math
from dataclasses import dataclass

import msgspec

from grader.core.result import Isolation, Progress
from grader.wire import protocol
from grader.wire.protocol import Grading, Inspecting, Judged, Report, Seat

MESSAGE_BYTES = 16 << 20
_MOST_MESSAGES = 20_000
"""Of one attempt, which takes three for each case."""
_STAGES = ("preparing", "calibrating", "loading", "checking", "timing", "finishing")
_MOST_NAME, _MOST_TEXT = 1000, 100_000


class Unbelievable(Exception):
    """No honest referee says this. The text completes "The referee sent"."""


@dataclass
class Hearing:
    """Of one attempt, or of an inspection, which has no seat."""

    assignment: Grading | Inspecting
    seat: Seat | None
    isolation: Isolation
    """As the referee's warden reported it. Its players' sandboxes have the same layers, or do not start."""
    has_device: bool = False
    _count: int = 0

    def believe(self, report: Report) -> Report:
        """The report, less what it has no say in. Raises `Unbelievable`."""
        self._count += 1
        if self._count > _MOST_MESSAGES:
            raise Unbelievable(f"more than {_MOST_MESSAGES} messages")
        if not self._is_in_turn(report):
            raise Unbelievable(f"'{type(report).__name__}' out of turn")
        match report:
            case protocol.Stepped(step):
                return protocol.Stepped(_bounded(step))
            case protocol.Claims(device):
                self.has_device = device
            case protocol.BadUsage(message):
                return protocol.BadUsage(message[:_MOST_TEXT])
            case Judged():
                return self._judged(report)
        return report

    def _is_in_turn(self, report: Report) -> bool:
        """Each wish for another attempt changes something, so that it cannot be granted for ever."""
        seat, assignment = self.seat, self.assignment
        match report:
            case protocol.Stepped(step):
                return step.stage in _STAGES
            case protocol.Claims(device):
                is_timed = isinstance(assignment, Grading) and assignment.method.is_timed
                return bool(seat and seat.in_company) and is_timed and device != self.has_device
            case protocol.WantsRoom():
                return bool(seat and seat.allowance)
            case protocol.WantsBuild(seconds_spent):
                return bool(seat and seat.may_restart) and 0 <= seconds_spent < math.inf
            case protocol.WantsOwnInputs():
                return not assignment.problem.own_inputs_only
            case protocol.Inspected():
                return seat is None
        return True

    def _judged(self, ending: Judged) -> Judged:
        said, problem = ending.judgement, self.assignment.problem
        judgement = dataclasses.replace(
            said,
            message=said.message[:_MOST_TEXT],
            complete=said.complete and {case.name for case in problem.cases} <= {case.name for case in said.cases},
            host=dataclasses.replace(said.host, card=said.host.card and self.assignment.gpu),
            isolation=self.isolation,
        )
        return msgspec.structs.replace(ending, judgement=judgement)


def _bounded(step: Progress) -> Progress:
    done, total = (min(max(number, 0), _MOST_MESSAGES) for number in (step.done, step.total))
    return Progress(stage=step.stage, case=step.case and step.case[:_MOST_NAME], done=done, total=total)
