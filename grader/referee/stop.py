"""How a grading ends before its last case."""

from grader.core.result import Verdict
from grader.referee.outcome import Outcome


class Stop(Exception):
    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(message)
        self.verdict, self.message = verdict, message
        self.outcome: Outcome | None = None


class WrongAnswer(Stop):
    def __init__(
        self, message: str, *, can_go_on: bool = False, outcome: Outcome | None = None, explained: bool = False
    ) -> None:
        """`can_go_on` says that both the player and the referee's device are fit for another round.

        `explained` says that the message names the likely cause, so that no guess should be added.
        """
        super().__init__(Verdict.WRONG_ANSWER, message)
        self.can_go_on, self.outcome, self.explained = can_go_on, outcome, explained


class Disturbed(Stop):
    """Something ran when nothing should have. It is the submission's doing unless another program has the GPU."""

    def __init__(self, evidence: str) -> None:
        super().__init__(
            Verdict.RULE_VIOLATION,
            f"The submission kept running outside its calls: {evidence}. All its work must end with each call.",
        )
        self.evidence = evidence


def in_use(evidence: str) -> Stop:
    return Stop(Verdict.GRADER_ERROR, f"Another program is using the GPU ({evidence}). Stop it and grade again.")
