"""Whose fault it is when a grading ends early. Pure functions of what happened."""

from grader.core.result import Verdict
from grader.errors import ProblemError, is_out_of_gpu_memory
from grader.referee.stop import Disturbed, Stop, in_use


def blame(error: Exception) -> Stop | None:
    """None for an error that neither the submission nor the problem explains: that is a fault in the referee."""
    if isinstance(error, Stop):
        return error
    return Stop(Verdict.PROBLEM_ERROR, str(error)) if isinstance(error, ProblemError) else None


def blame_for_memory(error: Exception, *, cramped: bool, greedy: bool) -> Stop | None:
    """For an error on a GPU; None unless it was a lack of memory that should be blamed otherwise than it says.

    `cramped`: the grader left the player less than the reference needs. `greedy`: the player holds far more than that.
    """
    if not any(map(is_out_of_gpu_memory, str(error).splitlines())):
        return None
    if isinstance(error, Stop):
        if not (cramped and error.verdict is Verdict.MEMORY_LIMIT):
            return None
        evidence = "the referee left the submission less than the reference needs"
    elif greedy:
        return Stop(Verdict.MEMORY_LIMIT, "The submission left the referee no GPU memory.")
    else:
        evidence = "the referee ran out of it"
    return Stop(Verdict.GRADER_ERROR, f"This GPU has too little free memory to grade this problem: {evidence}.")


def neighbour_could_cause(stop: Stop) -> bool:
    """Looking for another program on the GPU can take a second, so it is done only for these."""
    return isinstance(stop, Disturbed) or stop.verdict in (Verdict.TIME_LIMIT, Verdict.MEMORY_LIMIT)


def excuse(stop: Stop, *, residents: bool, newcomers: bool) -> Stop:
    """`residents` held the GPU before the grading began, and `newcomers` came during it."""
    if isinstance(stop, Disturbed):
        return in_use(stop.evidence) if residents or newcomers else stop
    return in_use("it started during the grading") if newcomers and neighbour_could_cause(stop) else stop
