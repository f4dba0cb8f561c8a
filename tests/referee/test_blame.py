import pytest

from grader.core.result import Verdict
from grader.errors import ProblemError
from grader.referee.blame import blame, blame_for_memory, excuse
from grader.referee.stop import Disturbed, Stop, WrongAnswer


@pytest.mark.parametrize(
    ("error", "verdict"),
    [(WrongAnswer("off"), "wrong_answer"), (ProblemError("broken"), "problem_error"), (RuntimeError("a bug"), None)],
)
def test_an_error_is_blamed_on_whoever_can_have_caused_it(error, verdict):
    stop = blame(error)
    assert (stop and stop.verdict) == verdict


@pytest.mark.parametrize(
    ("stop", "alone", "with_residents", "with_newcomers"),
    [
        (Disturbed("noise"), "rule_violation", "grader_error", "grader_error"),
        (Stop(Verdict.TIME_LIMIT, ""), "time_limit", "time_limit", "grader_error"),
        (WrongAnswer(""), "wrong_answer", "wrong_answer", "wrong_answer"),
    ],
)
def test_another_program_excuses_only_what_it_can_cause(stop, alone, with_residents, with_newcomers):
    assert excuse(stop, residents=False, newcomers=False).verdict == alone
    assert excuse(stop, residents=True, newcomers=False).verdict == with_residents
    assert excuse(stop, residents=False, newcomers=True).verdict == with_newcomers


NO_MEMORY = "Traceback:\n" + "  a frame\n" * 99 + "OutOfMemoryError: CUDA out of memory"


@pytest.mark.parametrize(
    ("error", "cramped", "greedy", "verdict"),
    [
        (Stop(Verdict.MEMORY_LIMIT, NO_MEMORY), False, False, None),
        (Stop(Verdict.MEMORY_LIMIT, NO_MEMORY), True, False, "grader_error"),
        (Stop(Verdict.MEMORY_LIMIT, "Over the memory limit of 9 MiB."), True, False, None),
        (WrongAnswer(NO_MEMORY), True, True, None),
        (ProblemError(NO_MEMORY), False, False, "grader_error"),
        (RuntimeError(NO_MEMORY), False, True, "memory_limit"),
        (RuntimeError("a bug"), True, True, None),
    ],
)
def test_gpu_memory_that_the_grader_took_is_not_the_submission_s_fault(error, cramped, greedy, verdict):
    stop = blame_for_memory(error, cramped=cramped, greedy=greedy)
    assert (stop and stop.verdict) == verdict
